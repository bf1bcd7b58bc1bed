"""An index refuses bad input, names the cause and the place, and stays as it was."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcacore import ExactIndex
from search_reference import Scan

# Each hands rows of width 7 to an index.
ENTRANCES = {
    "gallery": lambda index, rows: ExactIndex(rows, metric=index.metric),
    "search": lambda index, rows: index.search(rows, 1),
    "within": lambda index, rows: index.within(rows, 1.0),
    "add": lambda index, rows: index.add(rows),
}


@pytest.fixture(params=ENTRANCES)
def enter(request):
    return ENTRANCES[request.param]


@pytest.fixture
def index(rng):
    return ExactIndex(rng.standard_normal((20, 7)))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_non_finite_entry(index, enter, value, dtype):
    rows = np.ones((3000, 7), dtype)
    rows[2998, 5] = value
    with pytest.raises(ValueError, match="row 2998, column 5"):
        enter(index, rows)
    assert len(index) == 20


def test_masked_entry(index, enter):
    rows = np.ma.masked_array(np.ones((4, 7)))
    rows[2, 3] = np.ma.masked
    with pytest.raises(ValueError, match="row 2, column 3"):
        enter(index, rows)


@pytest.mark.parametrize("value", [1e151, -1e300])
def test_magnitude_whose_square_could_overflow(index, enter, value):
    rows = np.ones((4, 7))
    rows[2, 3] = value
    with pytest.raises(ValueError, match=r"1e\+?150"):
        enter(index, rows)


def test_zero_vector_under_cosine(enter):
    index = ExactIndex(np.eye(7), metric="cosine")
    rows = np.ones((5, 7))
    rows[3] = 0
    with pytest.raises(ValueError, match="zero") as error:
        enter(index, rows)
    error.match("row 3")
    assert len(index) == 7


@pytest.mark.parametrize("shape", [(7,), (2, 7, 7)])
def test_not_a_matrix(index, enter, shape):
    with pytest.raises(ValueError, match=r"2-D|dimension|axes"):
        enter(index, np.ones(shape))


def test_complex_numbers(index, enter):
    with pytest.raises((TypeError, ValueError), match=r"(?i)complex"):
        enter(index, np.ones((2, 7), complex))


@pytest.mark.parametrize("entrance", ["search", "within", "add"])
def test_wrong_width(index, entrance):
    with pytest.raises(ValueError, match=r"\b9\b") as error:
        ENTRANCES[entrance](index, np.ones((2, 9)))
    error.match(r"\b7\b")


@pytest.mark.parametrize("k", [0, -1, 21, 2**70])
def test_k_out_of_range(index, k):
    with pytest.raises(ValueError, match=r"\bk\b"):
        index.search(np.ones((1, 7)), k)


def test_k_among_own_neighbours_leaves_out_one(index):
    assert index.search(None, np.int8(19))[1].shape == (20, 19)
    with pytest.raises(ValueError, match=r"\bk\b"):
        index.search(None, 20)


@pytest.mark.parametrize("k", [2.0, "2", None])
def test_k_that_is_not_an_integer(index, k):
    with pytest.raises(TypeError, match=r"\bk\b"):
        index.search(np.ones((1, 7)), k)


def test_nan_radius(index):
    with pytest.raises(ValueError, match="radius"):
        index.within(np.ones((1, 7)), np.nan)


def test_unknown_metric():
    with pytest.raises(ValueError, match="manhattan"):
        ExactIndex(np.eye(3), metric="manhattan")


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (np.uint8, 256),
        (np.uint8, -1),
        (np.uint8, 0.5),
        (np.int8, np.uint8(128)),
        (np.int64, np.uint64(2**63)),
        (np.int64, 2.0**63),
        (np.uint64, -1),
        (np.bool_, 2),
        (np.float32, 1e39),
        (np.float16, 1e5),
    ],
)
def test_add_refuses_what_the_dtype_cannot_hold(dtype, value):
    gallery = np.eye(3, dtype=dtype)
    index = ExactIndex(gallery)
    rows = np.ones((4, 3), np.asarray(value).dtype)
    rows[3, 1] = value
    with pytest.raises(ValueError, match=np.dtype(dtype).name):
        index.add(rows)
    assert_array_equal(index.gallery, gallery)
    Scan(gallery, np.ones((1, 3))).check_search(index, 3)
