"""`info()` and the settings that it reports."""

import dataclasses
from importlib.metadata import version

import pytest

import pcacore


def test_info_describes_the_running_kernels(isa):
    info = pcacore.info()
    assert info.version == version("pcacore")
    assert info.isa == isa
    assert info.version in str(info)
    assert isa in str(info)


def test_info_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        pcacore.info().threads = 1


def test_threads_nest_and_are_restored_after_an_error():
    before = pcacore.info().threads
    with pcacore.threads(1):
        with pytest.raises(KeyError), pcacore.threads(2):
            raise KeyError
        assert pcacore.info().threads == 1
    assert pcacore.info().threads == before


@pytest.mark.parametrize("name", pcacore.info().available_isas)
def test_the_environment_picks_the_instruction_set_and_threads(run_python, name):
    script = "import pcacore; print(pcacore.info().isa, pcacore.info().threads)"
    assert run_python(script, PCACORE_ISA=name, OMP_NUM_THREADS="1").stdout.split() == [name, "1"]


def test_an_unknown_instruction_set_is_refused_with_the_choices(run_python):
    message = run_python("import pcacore", succeeds=False, PCACORE_ISA="abacus").stderr
    for word in ("PCACORE_ISA", "abacus", *pcacore.info().available_isas):
        assert word in message
