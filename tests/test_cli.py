"""The `pcacore` command."""

import re

import pytest

import pcacore
from pcacore.cli import main


def figure_after(label, report):
    return float(re.search(rf"{label}\s+([-+.\de]+)", report)[1])


def test_the_demo_agrees_with_numpy(capsys):
    assert main(["demo"]) == 0
    report = capsys.readouterr().out
    assert 90 < figure_after("variance kept", report) < 100
    assert 1 < figure_after("reconstruction error", report) < 20
    assert figure_after("singular values differ by", report) < 1e-8
    assert figure_after("axes differ by", report) < 1e-6
    assert figure_after("pcacore.PCA", report) > 0
    assert figure_after("numpy.linalg.svd", report) > 0


def test_info_prints_the_build(capsys):
    assert main(["info"]) == 0
    assert capsys.readouterr().out == f"{pcacore.info()}\n"


@pytest.mark.parametrize("argv", [[], ["dance"]])
def test_a_missing_or_unknown_command_lists_the_choices(capsys, argv):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert "demo" in capsys.readouterr().err
