"""The manual: its examples run, its links resolve, and its generated parts are current."""

import doctest
import glob
import pkgutil
import re
import runpy
import shlex
import textwrap
from collections import Counter
from importlib import import_module
from itertools import groupby
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import pcacore
from doc_files import SAMPLES
from pcacore.cli import main

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.MULTILINE | re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def pcacore_commands(script):
    """Yield the arguments of each ``pcacore`` command, also within a chain or a pipe."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for _, group in groupby(words, lambda word: word in ("&&", "||", ";", "|", ">")):
            program, *arguments = group
            if program == "pcacore":
                yield arguments


def examples(page):
    """Return the page's Python source and command arguments, in order."""
    text, found = read(page), []
    for block in BLOCK.finditer(text):
        if block["language"] == "python":
            # Blank lines make a traceback give the line's number in the page.
            padding = "\n" * text.count("\n", 0, block.start("code"))
            found.append(padding + textwrap.dedent(block["code"]))
        elif block["language"] == "sh":
            found += pcacore_commands(block["code"])
    return found


def exit_status(arguments):
    expanded = [name for word in arguments for name in sorted(glob.glob(word)) or [word]]
    try:
        return main(expanded)
    except SystemExit as stop:  # as after --help
        return stop.code


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield tmp_path
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_the_examples_of_a_page_run(page, empty_folder):
    steps, namespace = examples(page), {"__name__": "__main__"}
    for name, write in SAMPLES.items():
        if re.search(rf"""["']{re.escape(name)}["'/]""", repr(steps)):
            write(empty_folder / name)
    for step in steps:
        if isinstance(step, str):
            exec(compile(step, page, "exec"), namespace)
        else:
            assert exit_status(step) == 0, shlex.join(["pcacore", *step])


def test_commands_are_found_wherever_a_shell_would_run_them():
    script = "pip install . && pcacore demo  # it's short\npcacore fit 'a b' \\\n --json | less"
    assert list(pcacore_commands(script)) == [["demo"], ["fit", "a b", "--json"]]


def modules_with_examples():
    package = Path(pcacore.__file__).parent
    for path in sorted(package.rglob("*.py")):
        if ">>>" in read(path):
            parts = path.relative_to(package.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


@pytest.mark.parametrize("module", list(modules_with_examples()))
def test_the_examples_in_docstrings_give_what_they_show(module, empty_folder):
    # They get only the names that the reference tells its reader to import.
    package = import_module(module.partition("._")[0])
    names = {"np": np} | {name: getattr(package, name) for name in package.__all__}
    result = doctest.testmod(import_module(module), globs=names, verbose=False)
    assert result.attempted and not result.failed


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", read(page)), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {*counts, *(f"{anchor}-{i}" for anchor in counts for i in range(1, counts[anchor]))}


def linked(page):
    """Yield the file and the anchor of each relative link."""
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", read(page)))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_resolve():
    broken = [
        f"{name_of(page)} -> {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in linked(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    listed = {target for target, _ in linked(ROOT / "README.md")}
    assert not set(ROOT.glob("docs/*.md")) - listed


def test_the_api_reference_is_current():
    pages = runpy.run_path(str(ROOT / "tools/api_reference.py"))["pages"]()
    paths = [ROOT / "docs/api.md", *ROOT.glob("docs/api/*")]
    written = {path.relative_to(ROOT / "docs").as_posix(): read(path) for path in paths}
    stale = sorted(name for name in pages | written if pages.get(name) != written.get(name))
    assert not stale, "out of date: run `python tools/api_reference.py`"


def public_modules():
    # The command line has a page of its own, and no Python interface.
    inside = (module.name for module in pkgutil.iter_modules(pcacore.__path__))
    return ["pcacore", *(f"pcacore.{name}" for name in inside if name[0] != "_" and name != "cli")]


@pytest.mark.parametrize("module", public_modules())
def test_the_api_reference_covers_every_public_name(module):
    page = ROOT / f"docs/api/{module}.md"
    assert page.exists(), "add the module to MODULES in tools/api_reference.py, and run that"
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", read(page), re.M | re.S))
    missing = []
    for name in set(import_module(module).__all__) - {"__version__"}:
        section = sections.get(name, "")
        missing += [] if section else [name]
        for base in getattr(getattr(import_module(module), name), "__mro__", ()):
            if base.__module__.startswith("pcacore"):
                missing += [
                    f"{name}.{member}"
                    for member in [*vars(base), *getattr(base, "__dataclass_fields__", ())]
                    # scikit-learn adds the set_*_request methods to its subclasses.
                    if not re.fullmatch(r"_.*|set_\w+_request", member)
                    and not re.search(rf"`{member}`|^### {name}\.{member}$", section, re.M)
                ]
    assert not missing, "describe these in docstrings, and run `python tools/api_reference.py`"


def test_the_chart_shows_the_current_benchmarks():
    chart = runpy.run_path(str(ROOT / "bench/chart.py"))["chart"]()
    assert chart == read(ROOT / "docs/chart.svg"), "out of date: run `python bench/chart.py`"
