"""pcacore leaves the process as it found it, and survives what the process does."""

import os
import signal
import subprocess
import time

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def test_importing_loads_no_heavy_dependency(run_python):
    modules = run_python("import sys, pcacore; print(*sys.modules)").stdout.split()
    assert "pcacore" in modules
    assert not {"scipy", "pywt", "sklearn"} & set(modules)


def test_nothing_is_printed_and_no_setting_changes(run_python):
    result = run_python("""
        import os
        import numpy as np

        def settings():
            return dict(os.environ), np.geterr(), np.random.get_state()[1].tolist()

        before = settings()
        import pcacore
        noise = np.random.default_rng(0).standard_normal((300, 80))
        for X in (noise, noise > 0, np.ones((9, 5))):
            for solver in ("auto", "gram", "covariance", "krylov", "power", "svd"):
                with pcacore.threads(2):
                    pcacore.PCA(3, solver=solver, standardize=True, whiten=True).fit_transform(X)
        assert settings() == before
    """)
    assert result.stdout == result.stderr == ""


@posix_only
def test_a_forked_child_and_its_parent_both_go_on(run_python):
    run_python("""
        import os, signal
        import numpy as np
        import pcacore

        X = np.random.default_rng(0).integers(0, 256, (20000, 200), dtype=np.uint8)

        def fit():
            with pcacore.threads(2):
                return pcacore.PCA(3).fit(X).components_

        expected = fit()
        child = os.fork()
        signal.alarm(60)  # A deadlock must not leave a process behind.
        same = np.array_equal(fit(), expected)
        if child == 0:
            os._exit(0 if same else 1)
        assert os.waitpid(child, 0)[1] == 0
        assert same
    """)


# Each would far outlast the test: the first in a single pass, the others in many.
LONG_JOBS = {
    "covariance": "sliding_window_view(rng.integers(0, 256, 2**24, dtype=np.uint8), 2048)",
    "krylov": "sliding_window_view(rng.standard_normal(2**17), 4096)",
    "power": "rng.standard_normal((6000, 3000), dtype=np.float32)",
}


@posix_only
@pytest.mark.parametrize("solver", list(LONG_JOBS))
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="sanitized steps take many times longer")
def test_ctrl_c_is_answered_within_a_second(python_command, solver):
    script = f"""
        import signal
        import numpy as np
        from numpy.lib.stride_tricks import sliding_window_view
        from pcacore import PCA

        signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
        signal.alarm(30)
        rng = np.random.default_rng(0)
        X = {LONG_JOBS[solver]}
        before = PCA(2, solver="{solver}").fit(X[:300, :200]).components_
        try:
            print("started", flush=True)
            PCA(100, solver="{solver}").fit(X)
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        assert np.array_equal(PCA(2, solver="{solver}").fit(X[:300, :200]).components_, before)
    """
    with subprocess.Popen(python_command(script), stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "started\n"
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        sent = time.monotonic()
        assert child.stdout.readline() == "interrupted\n"
        assert time.monotonic() - sent < 1
    assert child.returncode == 0
