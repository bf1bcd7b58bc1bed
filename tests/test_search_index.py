"""The index as an object: what it shows, owns, shares between threads, and allocates."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcacore import ExactIndex
from search_reference import METRICS, Scan


def test_attributes(rng):
    gallery = rng.standard_normal((30, 7), np.float32)
    index = ExactIndex(gallery[:20], metric="cosine")
    assert index.add(gallery[20:]) is None
    assert (index.metric, index.shape, index.dtype, len(index)) == ("cosine", (30, 7), "f4", 30)
    assert_array_equal(index.gallery, gallery, strict=True)
    assert not index.gallery.flags.writeable
    assert all(word in repr(index) for word in ("ExactIndex", "cosine", "30"))


def test_lists_and_an_inclusive_radius():
    index = ExactIndex([[3, 4], [0, 0], [6, 8]])
    distances, indices = index.within([[0, 0], [50, 50]], 5)
    assert [found.tolist() for found in distances] == [[0, 5], []]
    assert [found.tolist() for found in indices] == [[1, 0], []]
    assert index.within([[0, 0]], np.nextafter(5, 0))[1][0].tolist() == [1]


def test_a_radius_gives_sequences_over_flat_arrays():
    distances, indices = ExactIndex([[0], [1], [5]]).within([[1], [20], [4]], 3)
    assert indices.values.tolist() == np.concatenate(indices).tolist() == [1, 0, 2, 1]
    assert distances.values.tolist() == [0, 1, 1, 3]
    assert distances.offsets.tolist() == indices.offsets.tolist() == [0, 2, 2, 4]
    assert len(indices) == 3
    assert indices[-1].tolist() == indices[np.int64(2)].tolist() == [2, 1]
    assert [found.tolist() for found in indices[::-2]] == [[2, 1], [1, 0]]
    assert pickle.loads(pickle.dumps(indices))[0].tolist() == [1, 0]
    assert "3 arrays" in repr(indices)
    with pytest.raises(IndexError, match="3 arrays"):
        indices[3]
    with pytest.raises(TypeError, match="integer"):
        indices[0.0]


def test_empty_gallery():
    index = ExactIndex(np.empty((0, 3)))
    assert index.within(np.ones((1, 3)), 10)[1][0].size == 0
    with pytest.raises(ValueError, match=r"\bk\b"):
        index.search(np.ones((1, 3)), 1)


def test_no_queries():
    index = ExactIndex(np.eye(3))
    distances, indices = index.search(np.empty((0, 3)), 2)
    assert distances.shape == indices.shape == (0, 2)
    assert [list(found) for found in index.within(np.empty((0, 3)), 1)] == [[], []]


@pytest.mark.parametrize(("dtype", "row"), [(np.uint8, [0.0, 255.0]), (np.float32, [0.1, 1 / 3])])
def test_added_rows_are_searched_as_stored(dtype, row):
    index = ExactIndex(np.ones((1, 2), dtype))
    index.add([row])
    Scan(np.array([[1, 1], row], dtype), np.array([row])).check_search(index, 2)


@pytest.mark.parametrize("metric", METRICS)
def test_unpickled_index_searches_and_grows_alone(rng, metric):
    rows = rng.standard_normal((200, 9), np.float32)
    index = ExactIndex(rows[:100], metric=metric)
    index.add(rows[100:150])
    twin = pickle.loads(pickle.dumps(index))
    twin.add(rows[150:])
    Scan(rows, None, metric).check_search(twin, 4)
    Scan(rows[:150], None, metric).check_search(index, 4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_later_changes_to_the_callers_arrays(rng, dtype):
    rows = rng.uniform(0, 255, (300, 9)).astype(dtype)
    scan = Scan(rows.copy(), rows[::30].copy())
    view = rows[:200]
    view.flags.writeable = False  # its base can still change
    index = ExactIndex(view)
    rows[:200] = 0
    index.add(rows[200:])
    rows[200:] = 0
    scan.check_search(index, 5)


@pytest.mark.parametrize("d", [2, 16], ids=["tree", "screen"])
def test_searches_during_adds_see_whole_batches(rng, d):
    rows, queries = rng.standard_normal((5000, d)), rng.standard_normal((100, d))
    stops = range(2500, 5001, 250)
    order = Scan(rows, queries).indices
    answers = {order[order < stop].reshape(100, stop)[:, :5].tobytes() for stop in stops}
    index = ExactIndex(rows[: stops[0]])

    with ThreadPoolExecutor(3) as pool:
        for stop in stops[1:]:
            searches = [pool.submit(index.search, queries, 5) for _ in range(4)]
            searches[0].result()
            index.add(rows[len(index) : stop])
            assert all(search.result()[1].tobytes() in answers for search in searches)
    assert_array_equal(index.search(queries, 5)[1], order[:, :5])


def test_concurrent_adds_lose_no_rows(rng):
    rows = rng.standard_normal((4000, 12))
    index = ExactIndex(rows[:0])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(index.add, np.split(rows, 100)))
    assert_array_equal(np.sort(index.gallery, axis=0), np.sort(rows, axis=0))
    Scan(index.gallery, rows[::400]).check_search(index, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak size from /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer holds on to freed memory")
def test_memory_holds_no_matrix_of_queries_by_gallery(run_python):
    result = run_python("""
        from pathlib import Path
        import numpy as np
        import pcacore

        def peak():
            return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

        rng = np.random.default_rng(0)
        spread = rng.standard_normal((20_000, 12))
        clustered = spread + 1e7 * rng.integers(-1, 2, (20_000, 1))
        with pcacore.threads(2):
            pcacore.ExactIndex(spread[:1000]).search(None, 1)
            before = peak()
            for gallery in (spread, clustered):
                index = pcacore.ExactIndex(gallery)
                index.search(gallery[:4000], 3)
                index.within(gallery[:4000], 0.1)
        print(peak() - before)
    """)
    assert int(result.stdout) < 20_000 * 4000 / 2  # half a byte a pair
