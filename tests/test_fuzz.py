"""Valid files, changed at random, are read or get a clear error, and never take much memory.

For a longer hunt: pytest tests/test_fuzz.py --hypothesis-profile=thorough
"""

import json
import re
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import settings

from pcacore import load
from pcacore.io import read_landmarks

ROUNDS = settings().max_examples
MODELS = sorted(Path(__file__).with_name("saved").glob("version_*/*.npz"))

_SPECIMEN = (
    "LM=3\n1.5 2\n-1 -1\n3e1 4,5\nCURVES=1\nPOINTS=2\n5 6\n7 NA\nIMAGE=a.jpg\nID=é\nSCALE=0.5\n"
)
_MARKUP = {
    "coordinateSystem": "RAS",
    "coordinateUnits": ["um", "UCUM", "micrometre"],
    "controlPoints": [
        {"position": [1.5, 2, -3], "positionStatus": "defined"},
        {"positionStatus": "missing"},
    ],
}
LANDMARK_FILES = {
    "flat.tps": _SPECIMEN * 2,
    "solid.tps": "LM3=2 name\r\n1 2 3\r\n4 5 6\r\nCOMMENT=negative coordinates are real\r\n" * 2,
    "face.pts": "version: 1\nn_points: 3\n{\n1 2\n3.5 4\n5 6\n}\n",
    "old.fcsv": "# CoordinateSystem = 0\n" + "n,1,2,3,0,0,0,1,1,1,0,F-1,,\n" * 2,
    "new.fcsv": '# CoordinateSystem = LPS\n# columns = id,x,y,z\n"a,b",1,2,3,2,0\nc,4,5,6,3,0\n',
    "skull.mrk.json": json.dumps({"markups": [_MARKUP]}, indent=1),
}

NUMBERS = [0, -1, 1, 2, 3, -999, 0.5, 1e-320, 1e308, -1e308, 10**5, 10**9, 2**31, 2**63, 10**400]
WORDS = [
    *(str(number).encode() for number in NUMBERS),
    *b'nan NaN Infinity 1e999 null true [] {} "" " , = : # { } [ ] ( ) \\ud800 LM= POINTS='.split(),
    *(b"", b" ", b"\n", b"\r", b"\0", b"\xff", "\ufeff".encode(), "²٣\u2028".encode()),
    *(b"9" * 5000, b"[" * 5000, b"," * 5000),
]
VALUES = [
    *NUMBERS,
    *(None, True, "", "x", "auto", [], {}, [None], [[]], [10**9, 10**9], [1e-9], ["x"]),
    *({"float": "nan"}, {"float": "inf"}, {"bytes": "00"}, {"tuple": []}, {"dict": [[1, 2]]}),
    *({"wavelet": ["w", [[1.0, 1.0]] * 4]}, {"wavelet": ["w", [[]] * 4]}, {"wavelet": ["", []]}),
    json.loads("[" * 200 + "]" * 200),
]


def with_changed_words(data, random):
    words = re.findall(rb"[\w.+-]+|.", data, re.DOTALL)
    for _ in range(random.choice([1, 1, 2, 5])):
        start = random.randrange(len(words) + 1)
        stop = start + random.choice([0, 1, 1, 1, 3, len(words)])
        elsewhere = words[random.randrange(len(words) + 1) :][: random.choice([1, 4, 20])]
        words[start:stop] = random.choice([[random.choice(WORDS)], elsewhere, []])
    return b"".join(words)


def with_changed_bytes(data, random):
    changed = bytearray(data)
    for _ in range(random.choice([1, 2, 8])):
        size = random.choice([1, 1, 2, 4, 8])
        start = random.randrange(len(data))
        changed[start : start + size] = random.choice(
            [random.randbytes(size), bytes(size), b"\xff" * size, b"\x7f" * size]
        )
    return bytes(changed[: len(data)])


def with_a_changed_value(tree, random):
    if not isinstance(tree, (dict, list)) or not tree or random.random() < 0.1:
        return random.choice(VALUES)
    changed = tree.copy()
    key = random.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    changed[key] = with_a_changed_value(tree[key], random)
    return changed


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 3e7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", LANDMARK_FILES)
def test_a_changed_landmark_file_is_read_or_refused_by_place(tmp_path, name):
    path, random, whole = tmp_path / name, Random(0), LANDMARK_FILES[name].encode()
    outcomes = set()
    for _ in range(16 * ROUNDS):
        if name.endswith("json") and random.random() < 0.5:
            data = json.dumps(with_a_changed_value(json.loads(whole), random)).encode()
        else:
            data = random.choice([with_changed_words] * 3 + [with_changed_bytes])(whole, random)
        path.write_bytes(data)
        options = {
            "missing": random.choice(["auto", "negative", -1, None]),
            "curves": random.random() < 0.7,
            "encoding": random.choice(["utf-8"] * 8 + ["cp1252", "utf-16"]),
        }
        try:
            with little_memory():
                coords = read_landmarks(path, **options).coords
        except ValueError as error:
            assert re.match(rf"{re.escape(str(path))}, (line|control point) \d+: ", str(error)), (
                data
            )
            assert len(str(error)) < 2 * len(str(path)) + 400, data
            outcomes.add("refused")
        else:
            assert coords.size and coords.shape[2] in (2, 3) and not np.isinf(coords).any(), data
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def write_changed_model(source, path, random):
    """Change the zip file, or one member with the checksums kept right, so that it is decoded."""
    if random.random() < 0.1:
        path.write_bytes(with_changed_bytes(source.read_bytes(), random))
        return
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = random.choice(list(members))
    start, newline, items = members[name].partition(b"\n")
    header = json.loads(members["pcacore.npy"].partition(b"\n")[2])
    part = random.choice(["array header", "items", "values", "values"])
    if part == "array header":
        text = with_changed_words(start[10:].rstrip(), random) + newline
        members[name] = start[:8] + len(text).to_bytes(2, "little") + text + items
    elif part == "items" and items:
        members[name] = start + newline + with_changed_bytes(items, random)
    else:
        header["values"] = with_a_changed_value(header["values"], random)
        del members["pcacore.npy"]
    with zipfile.ZipFile(path, "w") as archive:
        if "pcacore.npy" not in members:
            with archive.open("pcacore.npy", "w") as file:
                np.save(file, np.array(json.dumps(header).encode()))
        for name, member in members.items():
            archive.writestr(name, member)


@pytest.mark.parametrize("source", MODELS, ids=lambda source: source.stem)
def test_a_changed_model_is_loaded_or_refused_with_the_cause(tmp_path, source):
    path, random, refused = tmp_path / "model.npz", Random(source.stem), 0
    kind = type(load(source))
    for _ in range(ROUNDS):
        write_changed_model(source, path, random)
        try:
            with little_memory():
                assert type(load(path)) is kind
        except ValueError as error:
            assert re.search(r"model\.npz is |GB of memory", str(error))
            refused += 1
    assert refused
