"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import pcacore

PACKAGE = Path(pcacore.__file__).parent
# Each may import those before it. The package itself gathers the public names of all that precede.
LAYERS = [
    {"_types", "_errors", "_kernels", "_cached"},
    {"_checks", "_machine", "_model"},
    {"_pool"},
    {"_linalg", "_info"},
    {"_operands"},
    {"_solvers"},
    {"_pca", "_search"},
    {"_ica"},
    {"_shapes", "image"},
    {"faces"},
    {"io"},
    {"__init__"},
    {"sklearn", "plot"},
    {"_saving"},
    {"cli"},
    {"__main__"},
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}
MODULES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): file
    for file in PACKAGE.rglob("*.py")
}


def module_named(name):
    """The source module that a dotted name below pcacore refers to, or lies in."""
    for candidate in (name, f"{name}.__init__".lstrip(".")):
        if candidate in MODULES:
            return candidate
    return module_named(name.rpartition(".")[0])


def imports_of(module, *, at_once=False):
    """The modules of pcacore that it imports anywhere, or `at_once`, as it is itself imported."""
    tree = ast.parse(MODULES[module].read_text(encoding="utf-8"))
    names = []
    for node in tree.body if at_once else ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    parts = (name.partition(".") for name in names)
    return {module_named(rest) for package, _, rest in parts if package == "pcacore"} - {module}


def layer_of(module):
    return module.partition(".")[0]


@pytest.mark.parametrize("layer", sorted({layer_of(module) for module in MODULES} - {"__init__"}))
def test_a_layer_imports_only_those_below_it(layer):
    for module in (module for module in MODULES if layer_of(module) == layer):
        upward = {
            other
            for other in imports_of(module)
            if layer_of(other) != layer and HEIGHTS[layer_of(other)] >= HEIGHTS[layer]
        }
        assert not upward, module


def test_no_modules_import_each_other():
    graph = {module: imports_of(module, at_once=True) for module in MODULES}
    assert graph["_pca.model"] > {"_pca.fit"}
    TopologicalSorter(graph).prepare()


def test_the_scikit_learn_estimators_use_only_public_names():
    used = set().union(*(imports_of(module) for module in MODULES if layer_of(module) == "sklearn"))
    assert set(map(layer_of, used)) == {"sklearn", "__init__"}
