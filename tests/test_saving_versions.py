"""The files of every format version so far still load, and give the answers recorded with them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcacore
from pcacore._saving import archive, estimators, kinds
from saved.examples import EXAMPLES, as_record, ask

SAVED = Path(__file__).with_name("saved")
CURRENT = SAVED / f"version_{archive.VERSION}"


@pytest.mark.parametrize(
    "path",
    sorted(SAVED.glob("version_*/*.npz")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_an_old_file_gives_its_recorded_answers(path):
    found = ask(path.stem, pcacore.load(path))
    for name, record in json.loads(path.with_suffix(".json").read_text()).items():
        if isinstance(record, str):
            assert as_record(found[name]) == record, name
            continue
        assert found[name].dtype == record["dtype"], name
        # Instruction sets differ by rounding. GaborFaces works in float32 throughout.
        share = 1e-4 if record["dtype"] == "float32" else 1e-9
        expected = np.array(record["values"])
        tolerance = share * np.max(np.abs(expected), initial=0, where=np.isfinite(expected))
        assert_allclose(found[name], expected, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_old_file_loads_whole_and_the_schema_is_that_of_its_version(name):
    """If this fails after a change to a codec or a signature, the format needs a new version."""
    kind, stored = archive.read(CURRENT / f"{name}.npz")
    again = kinds.encode(kinds.decode(kind, stored))[1]
    assert again.keys() == stored.keys()
    for key, value in stored.items():
        if isinstance(value, np.random.RandomState):
            np.testing.assert_equal(again[key].get_state(), value.get_state())
        else:
            np.testing.assert_equal(again[key], value, key)


def test_every_kind_has_a_file():
    found = {archive.read(path)[0] for path in CURRENT.glob("*.npz")}
    assert found == {*kinds._CODECS, *estimators.CODECS}


def test_every_public_model_has_a_kind():
    modules = pcacore, pcacore.image, pcacore.faces, pcacore.sklearn
    public = [getattr(module, name) for module in modules for name in module.__all__]
    codecs = (kinds._CODECS | estimators.CODECS).values()
    assert {cls for cls in public if hasattr(cls, "fit")} <= {codec.cls for codec in codecs}
