"""A file that is not whole gets a ValueError that says why, and never reaches a kernel."""

import io
import json
import pickle
import re
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

from pcacore import load, save
from pcacore._saving import archive, kinds
from saved.examples import EXAMPLES, ROWS, ask


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.fixture
def whole(path):
    save(path, EXAMPLES["index"][0]())
    return path.read_bytes()


def rewrite(path, header=None, **members):
    """Change part of a file and keep its checksums right. A member may be raw bytes, or None."""
    with np.load(path) as file:
        arrays = dict(file)
    text = json.dumps(json.loads(arrays["pcacore"].item()) | (header or {}))
    with zipfile.ZipFile(path, "w") as target:
        for name, member in (arrays | {"pcacore": np.array(text.encode())} | members).items():
            if isinstance(member, np.ndarray):
                with target.open(f"{name}.npy", "w") as file:
                    np.save(file, member)
            elif member is not None:
                target.writestr(f"{name}.npy", member)


def test_every_truncation_is_called_one(path, whole):
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.npz is truncated"):
            load(path)


def test_every_changed_byte_is_noticed_or_harmless(path, whole, rng):
    expected, refused = load(path), 0
    for place, change in enumerate(rng.integers(1, 256, len(whole)).tolist()):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ change]) + whole[place + 1 :])
        try:
            found = load(path)  # a zip file's dates and permissions have no checksum
        except ValueError as error:
            assert "damaged" in str(error)
            refused += 1
        else:
            assert repr(found) == repr(expected)
            assert found.gallery.tobytes() == expected.gallery.tobytes()
    assert refused > len(whole) / 2


@pytest.mark.parametrize(
    "write",
    [
        lambda file: np.savez(file, components=ROWS),
        lambda file: np.savez_compressed(file, components=ROWS),
        lambda file: np.savez(file),
        lambda file: np.save(file, ROWS),
        lambda file: pickle.dump(EXAMPLES["pca"][0](), file),
        lambda file: file.write(b"a,b\n1,2\n"),
    ],
)
def test_a_foreign_file_is_called_foreign(write, path):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="is not a pcacore model"):
        load(path)


def test_a_newer_file_is_called_newer_whatever_it_holds(path, whole):
    rewrite(path, {"version": 2, "writer": "9.1", "values": 0}, gallery=b"unheard of")
    with pytest.raises(ValueError, match=r"newer pcacore \(9\.1\).*version 2"):
        load(path)


@pytest.mark.parametrize(
    "header",
    [
        *({"version": version} for version in (0, "1", 1.0, True, None)),
        *({"kind": kind} for kind in ("os.system", "sklearn.svm.SVC", "PCA", ["PCA"])),
        *({"arrays": arrays} for arrays in ([], [["gallery"]], ["gallery", "more"], None)),
        {"values": []},
        {"values": {"metric": {"pickle": "."}}},
        {"values": {"metric": {"mt19937": [[1] * 624, 625, 0, 0.0]}}},
    ],
    ids=lambda header: str(header)[:40],
)
def test_a_wrong_header_is_refused(header, path, whole):
    rewrite(path, header)
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def claiming(shape, dtype="<f8"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


@pytest.mark.parametrize(
    "members",
    [
        {"gallery": None},
        {"gallery": np.array([[print]])},
        {"gallery": claiming((10**8, 1))},
        {"gallery": claiming((10**30, 10**30))},
        {"gallery": claiming((-1, -1)) + bytes(8)},
        {"gallery": claiming((10**9, 1), "<U0")},
        {"gallery": claiming((1, 1), "|b1") + b"\2"},
        {"gallery": claiming((1,), "<U1") + b"\xff" * 4},
        {"gallery": claiming((1, 1)).replace(b"}", b"(")},
        {"pcacore": np.array(b"[" * 10**5)},
        {"pcacore": np.arange(3)},
        {"pcacore": np.array(3)},
    ],
    ids=range(12),
)
def test_a_wrong_member_is_refused_before_memory_is_taken(members, path, whole):
    rewrite(path, **members)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="is damaged"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_directory_that_agrees_with_a_huge_claim_is_refused(path, whole):
    member = claiming((10**8, 1))
    rewrite(path, gallery=member)
    sizes = (struct.pack("<2I", size, size) for size in (len(member), len(member) + 8 * 10**8))
    path.write_bytes(path.read_bytes().replace(*sizes))
    with pytest.raises(ValueError, match="damaged: its directory lists more"):
        load(path)


def test_a_compressed_member_is_not_inflated(path, whole):
    with np.load(path) as file:
        arrays = dict(file)
    np.savez_compressed(path, **arrays)
    with pytest.raises(ValueError, match="is compressed"):
        load(path)


def test_an_empty_index_of_absurd_width_is_refused(path, whole):
    rewrite(path, gallery=np.empty((0, 10**15)))
    with pytest.raises(ValueError, match="GB of memory"):
        load(path)


def spoiled(value, rng):
    """Yield values that are wrong wherever `value` was right, each with what is wrong with it."""
    yield "an unrelated value", {"an": "object"}
    if isinstance(value, np.ndarray):
        yield "one more axis", value[None, None]
        yield "complex", np.zeros(value.shape, complex)
        if value.dtype.kind == "f" and value.size:
            for bad in (np.nan, np.inf):
                changed = value.copy()
                changed.flat[rng.integers(value.size)] = bad
                yield str(bad), changed
    elif isinstance(value, (int, float)) and not isinstance(value, bool):
        yield from ((repr(bad), bad) for bad in (np.nan, np.inf, "1", 10**400))


def resized(array):
    for axis, size in enumerate(array.shape):
        for length in {0, size - 1, size + 1} if size else ():
            yield array.take(np.arange(length) % size, axis)


def changed(value, rng):
    """Yield values that may or may not suit the other entries."""
    yield None
    if isinstance(value, np.ndarray) and value.ndim:
        yield from resized(value)
        if value.dtype.kind in "uif":
            with np.errstate(all="ignore"):
                yield value.astype(rng.choice(["f2", "f4", "f8", "i8", "u1"]))
        yield np.asfortranarray(value)
    elif isinstance(value, list):
        yield from (value[1:], value * 2, [None] * len(value), [[1]] * len(value))
    elif type(value) is int:
        yield from (-1, 0, value + 1, 2**50)


def decoded(kind, entries):
    with archive.reporting_damage("the file"):
        return kinds.decode(kind, entries)


def fitted_entries(entries):
    """Parameters are checked by the next fit, as they are in any model."""
    unchecked = ("n_components", "level") if entries.get("wavelet") is None else ("n_components",)
    return [
        (name, value)
        for name, value in entries.items()
        if "parameters/" not in name and name not in unchecked
    ]


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_entry_is_needed_and_checked(example, rng):
    kind, entries = kinds.encode(EXAMPLES[example][0]())
    for name, value in fitted_entries(entries):
        with pytest.raises(ValueError, match="is missing"):
            decoded(kind, {other: entries[other] for other in entries if other != name})
        for fault, wrong in spoiled(value, rng):
            if not (name.endswith("aligned") and fault == "nan"):  # a missing landmark
                with pytest.raises(ValueError, match="damaged"):
                    decoded(kind, entries | {name: wrong})
                    pytest.fail(f"{name} was taken with {fault}")


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_array_of_another_size_is_refused(example):
    kind, entries = kinds.encode(EXAMPLES[example][0]())
    # Nothing else in the file says how long these should be.
    free = {"gallery", "index/gallery", "fixed_axes", "orientations"}
    free |= {"aligned"} if kind == "Superimposition" else set()
    for name, value in fitted_entries(entries):
        if isinstance(value, np.ndarray) and name not in free:
            for other in resized(value):
                with pytest.raises(ValueError, match="damaged"):
                    decoded(kind, entries | {name: other})
                    pytest.fail(f"{name} was taken with shape {other.shape}")


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("example", EXAMPLES)
def test_a_changed_file_is_refused_or_works(example, rng):
    kind, entries = kinds.encode(EXAMPLES[example][0]())
    # A sound model may still refuse these probes, or have no likelihood.
    fair = "but the gallery has|is expecting|but this model was trained|covariance is singular"
    refused = 0
    for name, value in fitted_entries(entries):
        for other in changed(value, rng):
            try:
                model = decoded(kind, entries | {name: other})
            except ValueError:
                refused += 1
                continue
            try:
                ask(example, model)
            except ValueError as error:
                assert re.search(fair, str(error)), (name, other)
    assert refused
