"""What all the commands share, and `demo` and `info`."""

import errno
import io
import json
import os
import signal
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import pcacore
from pcacore.cli import _progress, demo, fit, main

FIT = ["fit", "data.npy", "--no-figure"]
WITHOUT_EXTRAS = """
    import sys
    sys.modules.update(PIL=None, matplotlib=None, tqdm=None)
    from pcacore.cli import main
    sys.exit(main({}))
"""


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", rng.normal(size=(20, 4)))


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_demo_agrees_with_numpy_and_needs_no_extra(run_python):
    report = json.loads(run_python(WITHOUT_EXTRAS.format(["demo", "--json"])).stdout)
    for job in ("pca", "search", "alignment"):
        assert report[job]["difference"] < 1e-10
        assert min(report[job]["pcacore_seconds"], report[job]["numpy_seconds"]) > 0


def test_the_demo_fails_on_a_wrong_answer(monkeypatch, capsys):
    right = pcacore.procrustes
    monkeypatch.setattr(pcacore, "procrustes", lambda *shapes: right(*shapes, scale=False))
    monkeypatch.setattr(demo, "_REPEATS", 1)
    assert main(["demo"]) == 1
    assert "alignment differs from NumPy" in capsys.readouterr().err


def test_info_prints_the_build(capsys):
    assert main(["info"]) == 0
    assert capsys.readouterr().out == f"{pcacore.info()}\n"
    assert main(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["isa"] == pcacore.info().isa


def test_the_package_runs_as_a_module():
    command = [sys.executable, "-P", "-m", "pcacore", "fit", "absent.npy"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("pcacore: error: absent.npy: ")


@pytest.mark.parametrize("command", ["fit", "identify", "shapes", "demo", "info"])
def test_help_suits_any_terminal(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    text = capsys.readouterr().out
    assert "--json" in text
    assert text.isascii()


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ([], "demo"),
        (["dance"], "demo"),
        (["fit", "x", "-k", "0"], "neither a count nor a share"),
        (["fit", "x", "-k", "1.0"], "neither a count nor a share"),
        (["identify", "x", "y", "--threshold", "inf"], "not a finite number"),
        (["shapes", "x", "--missing", "nan"], "not a number"),
        (["shapes", "x", "--encoding", "hex"], "no text encoding"),
    ],
)
def test_bad_usage_is_one_line(capsys, argv, cause):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["fit", "data.npy"], "Matplotlib"),
        (["fit", ".", "--no-figure"], "Pillow"),
        (["shapes", "data.npy"], "Matplotlib"),
        (["identify", "data.npy", "."], "Pillow"),
    ],
)
def test_a_missing_extra_is_named_before_any_work(monkeypatch, capsys, tmp_path, argv, cause):
    for name in ("PIL", "matplotlib"):
        monkeypatch.setitem(sys.modules, name, None)
    (tmp_path / "data.npy").write_text("reading this would be another error")
    assert main(argv) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert 'pip install "pcacore[cli]"' in line


@pytest.mark.parametrize(
    ("argv", "unused"),
    [
        (["info"], ["scipy", "pywt", "PIL", "matplotlib", "tqdm", "pcacore.faces"]),
        (FIT, ["PIL", "matplotlib", "tqdm"]),
        (["fit", "data.npy"], ["matplotlib.pyplot", "tqdm"]),
    ],
)
def test_a_command_imports_only_what_it_uses(run_python, argv, unused):
    script = f"""
        import sys
        from pcacore.cli import main
        assert main({argv}) == 0
        print([name for name in {unused} if name in sys.modules])
    """
    assert run_python(script).stdout.splitlines()[-1] == "[]"


def test_only_force_replaces_outputs(capsys, tmp_path):
    (tmp_path / "data-pca").mkdir()
    (tmp_path / "data-pca/scores.npy").write_text("mine")
    (tmp_path / "data-pca/notes.txt").write_text("mine too")
    before = listing(tmp_path)
    assert main(FIT) == 1
    assert "scores.npy exists; pass --force" in capsys.readouterr().err
    assert listing(tmp_path) == before
    assert main([*FIT, "--force"]) == 0
    assert np.load("data-pca/scores.npy").shape == (20, 4)
    assert sorted(os.listdir("data-pca")) == ["model.npz", "notes.txt", "scores.npy"]


def test_force_never_replaces_an_input(capsys, tmp_path):
    os.rename("data.npy", "scores.npy")
    before = listing(tmp_path)
    assert main(["fit", "scores.npy", "-o", ".", "--force"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert listing(tmp_path) == before


def test_an_output_that_cannot_be_made_is_named(capsys, tmp_path):
    (tmp_path / "file").touch()
    assert main([*FIT, "-o", "file"]) == 1
    assert "cannot write to file: " in capsys.readouterr().err


@pytest.mark.parametrize("output", ["data-pca", "new/deeper"])
@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (MemoryError(), 1, "out of memory"),
        (OSError(errno.ENOSPC, "disk full"), 1, "disk full"),
    ],
)
def test_a_late_failure_changes_nothing(
    monkeypatch, capsys, tmp_path, output, failure, status, message
):
    def fail(*arguments):
        raise failure

    assert main(FIT) == 0
    capsys.readouterr()
    before = listing(tmp_path)
    monkeypatch.setattr(fit, "_write_scores", fail)
    assert main([*FIT, "-k", "2", "-o", output, "--force", "--json"]) == status
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert listing(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no EPIPE")
@pytest.mark.parametrize("argument", ["info", "--help"])
def test_a_closed_pipe_is_quiet(monkeypatch, argument):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-P", "-m", "pcacore", argument]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no status for a signal")
@pytest.mark.parametrize(
    ("module", "status", "message"),
    [("numpy", -signal.SIGINT, ""), ("pcacore.cli.info", 130, "pcacore: error: interrupted\n")],
)
def test_ctrl_c_during_an_import_shows_no_traceback(run_python, module, status, message):
    file = import_module(module).__file__
    entry = Path(pcacore.__file__).parents[1] / "_pcacore_command.py"
    script = f"""
        import runpy, signal, sys

        def interrupt(event, arguments):
            if event == "exec" and getattr(arguments[0], "co_filename", "") == {file!r}:
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(interrupt)
        sys.argv[1:] = ["info"]
        sys.exit(runpy.run_path({str(entry)!r})["main"]())
    """
    result = run_python(script, succeeds=False)
    assert (result.returncode, result.stderr) == (status, message)


def test_names_are_escaped_for_a_limited_terminal(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main([*FIT, "-o", "Zoë"]) == 0
    assert rb"in Zo\xeb" in sys.stdout.buffer.getvalue()
    assert main(["identify", "Zoë", "李\n\x1b.png"]) == 1
    assert rb"\u674e\n\x1b.png" in sys.stderr.buffer.getvalue()


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.halfway = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "1/2" in text:
            self.halfway.set()
        return super().write(text)


def test_a_long_step_shows_a_bar_on_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", 0)
    with _progress.Progress("reading") as progress:
        items = progress.track("ab")
        assert [next(items), next(items)] == ["a", "b"]
        assert sys.stderr.halfway.wait(60)


@pytest.mark.parametrize(("stream", "delay"), [(Terminal, 600), (io.StringIO, 0)])
def test_a_short_step_or_a_pipe_shows_none(monkeypatch, stream, delay):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", delay)
    assert main(FIT) == 0
    assert sys.stderr.getvalue() == ""
