"""The Hypothesis profiles, and the fixtures that every family of tests shares."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import pcacore
from pcacore import _kernels, _pool

pytest.register_assert_rewrite("reference")

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    # The fixtures hold a setting, not state, so examples may share them.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
# For bug hunts: pytest --hypothesis-profile=thorough
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=500)
# For emulators, which are many times slower.
settings.register_profile("brief", settings.get_profile("quick"), max_examples=5)
settings.load_profile("quick")


@pytest.fixture(
    params=[pcacore.info().isa] if os.environ.get("PCACORE_ISA") else pcacore.info().available_isas
)
def isa(request):
    """Run the test once under each instruction set that this CPU has, or under PCACORE_ISA."""
    with _kernels.using(request.param):
        yield request.param


@pytest.fixture(params=["auto", "gram", "covariance", "krylov", "power", "svd"])
def solver(request):
    return request.param


@pytest.fixture
def tiny_tasks(monkeypatch):
    """Make the pool cut small jobs as it would large ones."""
    monkeypatch.setattr(_pool, "SMALLEST_TASK", 2e3)
    monkeypatch.setattr(_pool, "_LONGEST_STEP", 1e6)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def python_command():
    """Give the command line that runs a script in a fresh interpreter."""
    # -P keeps the source tree from shadowing the installed package.
    return lambda script: [sys.executable, "-P", "-c", textwrap.dedent(script)]


@pytest.fixture
def run_python(python_command):
    """Run a script in a fresh interpreter, with extra environment variables as keywords."""

    def run(script, *, succeeds=True, **variables):
        result = subprocess.run(
            python_command(script),
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert (result.returncode == 0) == succeeds, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("PCACORE_DATA")
    if not folder:
        pytest.skip("needs real data: set PCACORE_DATA to the folder that holds it")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def orl_faces(data_folder):
    """The ORL faces (AT&T Cambridge; Samaria and Harter, 1994) as (person, image, y, x) bytes."""
    height, width = 112, 92
    # A binary PGM ends with its pixels, so the header needs no parsing.
    pixels = b"".join(
        (data_folder / "orl" / f"s{person}" / f"{image}.pgm").read_bytes()[-height * width :]
        for person in range(1, 41)
        for image in range(1, 11)
    )
    return np.frombuffer(pixels, np.uint8).reshape(40, 10, height, width)
