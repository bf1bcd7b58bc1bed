"""Run scikit-learn's own installed tests with pcacore's estimators in place of its own.

    python tools/sklearn_parity.py [ESTIMATOR ...] [--verbose]

Array API tests are left out. The exit status is 1 if under 90% of an estimator's tests pass, or if
a test fails that docs/scikit-learn.md does not name as a deliberate difference.
"""

import argparse
import contextlib
import io
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import sklearn

import pcacore.sklearn

MODULES = {
    "PCA": "test_pca",
    "IncrementalPCA": "test_incremental_pca",
    "FastICA": "test_fastica",
    "TruncatedSVD": "test_truncated_svd",
}
LEAST_SHARE = 0.9
MANUAL = Path(__file__).resolve().parents[1] / "docs" / "scikit-learn.md"


def fastica(
    X: Any,
    n_components: int | None = None,
    *,
    return_X_mean: bool = False,
    return_n_iter: bool = False,
    **options: Any,
) -> list[Any]:
    """Stand in for scikit-learn's function, so that the tests that call it reach our class."""
    model = pcacore.sklearn.FastICA(n_components, **options)
    sources = model.fit_transform(X)
    rotation = model.components_ @ np.linalg.pinv(model.whitening_)
    whitening, mean = (model.whitening_, model.mean_) if model.whiten else (None, None)
    return [whitening, rotation, sources] + [mean] * return_X_mean + [model.n_iter_] * return_n_iter


class Substitution:
    """A pytest plugin that swaps the estimators in each test module, and keeps the outcomes."""

    def __init__(self) -> None:
        self.outcomes: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        ours = {name: getattr(pcacore.sklearn, name) for name in MODULES} | {"fastica": fastica}
        for module in {item.module for item in items}:
            vars(module).update({name: ours[name] for name in ours.keys() & vars(module).keys()})

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            path, _, test = report.nodeid.partition("::")
            self.outcomes[Path(path).stem][test] = report.outcome


def run(estimators: list[str], verbose: bool) -> dict[str, dict[str, str]]:
    """Return the outcome of each test, by module."""
    root = Path(sklearn.__file__).parent
    files = [str(root / "decomposition" / "tests" / f"{MODULES[name]}.py") for name in estimators]
    options = ["-q", "--tb=short", "-k", "not array_api", "-p", "no:cacheprovider"]
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
    plugin, log = Substitution(), io.StringIO()
    with contextlib.redirect_stdout(sys.stdout if verbose else log):
        status = pytest.main([*files, *options, f"--rootdir={root}"], plugins=[plugin])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"{log.getvalue()}pytest could not run scikit-learn's tests")
    return plugin.outcomes


def report(estimator: str, outcomes: dict[str, str], manual: str) -> bool:
    """Print one estimator's share and failures, and return whether they are acceptable."""
    counts = Counter(outcomes.values())
    ran = counts["passed"] + counts["failed"]
    share = counts["passed"] / ran
    print(f"{estimator}: {counts['passed']} of {ran} pass ({share:.1%}), {counts['skipped']} skip")
    failures = Counter(test.partition("[")[0] for test in outcomes if outcomes[test] == "failed")
    undocumented = {test for test in failures if f"`{test}`" not in manual}
    for test, count in failures.items():
        print(f"    {count:3} {test}{'  NOT DOCUMENTED' * (test in undocumented)}")
    return share >= LEAST_SHARE and not undocumented


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("estimators", nargs="*", metavar="ESTIMATOR", help=", ".join(MODULES))
    parser.add_argument("--verbose", action="store_true", help="show pytest's own report")
    arguments = parser.parse_args()
    estimators = arguments.estimators or list(MODULES)
    if unknown := set(estimators) - set(MODULES):
        parser.error(f"no tests for {sorted(unknown)}; choose from {list(MODULES)}")
    outcomes, manual = run(estimators, arguments.verbose), MANUAL.read_text(encoding="utf-8")
    print(f"scikit-learn {sklearn.__version__}")
    verdicts = [report(name, outcomes[MODULES[name]], manual) for name in estimators]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
