"""Shared models under many threads, forks under load, interrupted fits, and thousands of fits."""

import copy
import ctypes
import gc
import inspect
import os
import platform
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse

import pcacore
from pcacore import PCA, ExactIndex, FastICA, ShapeModel
from pcacore._pca import fit, model
from pcacore.faces import Eigenfaces, RBFNetwork
from pcacore.image import GaborBank, wavelet_lowpass

THREADS = 6
PATIENCE = 60  # seconds; only a failing test waits this long

_rng = np.random.default_rng(0)
ROWS = _rng.laplace(size=(600, 80)) * 0.93 ** np.arange(80)
SPARSE = sparse.csr_array(ROWS * (_rng.random(ROWS.shape) < 0.1))
FACES = _rng.integers(0, 200, (6, 16, 12))[np.arange(24) % 6] + _rng.integers(0, 50, (24, 16, 12))
FACES, NAMES = FACES.astype(np.uint8), np.arange(24) % 6
SHAPES = _rng.normal(size=(7, 3)) + 0.05 * _rng.normal(size=(40, 7, 3))


@pytest.fixture
def together(tiny_tasks):
    """Run jobs on a thread each, which switch often and all use the pool. Return their results."""

    def run(jobs):
        barrier = threading.Barrier(len(jobs), timeout=PATIENCE)

        def start(job):
            barrier.wait()
            with pcacore.threads(3):
                return job()

        with ThreadPoolExecutor(len(jobs)) as executor:
            return list(executor.map(start, jobs))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield run
    sys.setswitchinterval(interval)


def measures(pca, X):
    calls = (pca.transform, pca.reconstruction_error, pca.mahalanobis, pca.score_samples)
    return [call(rows) for call in calls for rows in (X[:1], X[:200])]


def streamed():
    return PCA(5).partial_fit(ROWS[:300]).partial_fit(SPARSE).partial_fit(ROWS[300:])


# Each: how to make a model, and what to ask it. Most of them prepare something on first use.
SHARED = {
    "dense": (lambda: PCA(5).fit(ROWS), lambda m: measures(m, ROWS)),
    "sparse": (lambda: PCA(5).fit(SPARSE), lambda m: measures(m, SPARSE)),
    "inverse": (lambda: PCA(5).fit(ROWS), lambda m: m.inverse_transform(ROWS[:, :5])),
    "stream": (streamed, lambda m: m.transform(ROWS)),
    "ica": (lambda: FastICA(3).fit(ROWS), lambda m: m.transform(ROWS)),
    "shapes": (lambda: ShapeModel(3).fit(SHAPES), lambda m: m.transform(SHAPES)),
    "eigenfaces": (lambda: Eigenfaces(5).fit(FACES, NAMES), lambda m: vars(m.identify(FACES))),
    "gabor": (lambda: GaborBank([0.25]), lambda m: m.transform(FACES)),
    "scan": (lambda: ExactIndex(ROWS), lambda m: m.search(ROWS[:100], 3)),
    "tree": (lambda: ExactIndex(ROWS.reshape(-1, 2)), lambda m: m.search(ROWS[:, :2], 3)),
}


@pytest.mark.parametrize("name", SHARED)
def test_threads_that_share_a_new_model_get_the_answers_of_one(together, name):
    make, ask = SHARED[name]
    (expected,) = together([partial(ask, make())])
    for _ in range(3):
        for found in together([partial(ask, make())] * THREADS):
            assert_equal(found, expected)


@pytest.mark.parametrize("width", [2, 40])
def test_searches_during_adds_see_whole_batches(together, rng, width):
    batches = rng.standard_normal((40, 100, width))
    queries = rng.standard_normal((200, width))
    index, adders = ExactIndex(batches[0]), 3

    def add(own):
        for batch in own:
            index.add(batch)
        return []

    def search():
        return [(len(index), *index.search(queries, 2), len(index)) for _ in range(8)]

    jobs = [partial(add, batches[1 + i :: adders]) for i in range(adders)] + [search] * 3
    searches = [found for results in together(jobs) for found in results]
    kept = index.gallery.reshape(batches.shape)
    assert sorted(map(bytes, kept)) == sorted(map(bytes, batches))
    sizes = range(100, len(index) + 1, 100)
    answers = {n: ExactIndex(index.gallery[:n]).search(queries, 2) for n in sizes}
    for before, *found, after in searches:
        assert any(np.array_equal(found, answers[n]) for n in sizes if before <= n <= after)


def test_a_batch_that_arrives_during_a_solve_is_not_lost(monkeypatch):
    pca, solve = PCA(3).partial_fit(ROWS[:300]), model.fit_stream

    def overtaken(*stream):
        monkeypatch.undo()
        pca.partial_fit(ROWS[300:])  # as another thread might
        return solve(*stream)

    monkeypatch.setattr(model, "fit_stream", overtaken)
    pca.transform(ROWS)
    assert_array_equal(pca.mean_, PCA(3).partial_fit(ROWS[:300]).partial_fit(ROWS[300:]).mean_)


forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def succeeds_in_a_child(job):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(PATIENCE)  # A deadlock must not leave a process behind.
    try:
        job()
        os._exit(0)
    finally:
        os._exit(1)


@forks
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_child_does_not_wait_for_a_model_that_a_thread_was_preparing(monkeypatch):
    pca, prepare = PCA(3, whiten=True).fit(ROWS), fit.lengths
    entered, forked = threading.Event(), threading.Event()

    def slowly(*arguments, **options):
        if not entered.is_set():
            entered.set()
            forked.wait()
        return prepare(*arguments, **options)

    monkeypatch.setattr(fit, "lengths", slowly)
    with ThreadPoolExecutor(1) as executor:
        executor.submit(pca.transform, ROWS)
        try:
            assert entered.wait(PATIENCE)
            assert succeeds_in_a_child(lambda: pca.transform(ROWS))
        finally:
            forked.set()


@forks
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_children_forked_under_load_get_the_same_answers(together):
    index, done = ExactIndex(ROWS), threading.Event()

    def work():
        index.add(ROWS[:20] + 100)
        return measures(PCA(3).fit(ROWS), SPARSE), index.search(ROWS[:50], 2)

    def load():
        while not done.is_set():
            assert_equal(work(), expected)

    def fork():
        try:
            return [succeeds_in_a_child(lambda: assert_equal(work(), expected)) for _ in range(6)]
        finally:
            done.set()

    (expected,) = together([work])
    assert all(together([fork, load, load])[0])


def interrupted(job, calls):
    """Run `job`, with Ctrl-C after so many of pcacore's function calls. Tell if it came in time."""
    made, package = count(), os.path.dirname(pcacore.__file__)

    def trace(frame, event, argument):
        # Python would only report an error in a generator that it is closing.
        plain = not frame.f_code.co_flags & inspect.CO_GENERATOR
        if plain and frame.f_code.co_filename.startswith(package) and next(made) == calls:
            raise KeyboardInterrupt

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt), pcacore.threads(2):
            job()
            return False
    finally:
        sys.settrace(before)
    return True


def stream_answers(pca):
    return pca.n_samples_, pca.transform(ROWS), copy.copy(pca).partial_fit(ROWS).components_


# Each: the model in SHARED, and a change to it.
CHANGES = {
    "dense fit": ("dense", lambda m: m.fit(ROWS[:, :70] ** 3)),
    "sparse fit": ("sparse", lambda m: m.fit(SPARSE[:, :70])),
    "fit after a stream": ("stream", lambda m: m.fit(ROWS**3)),
    "small batch": ("stream", lambda m: m.partial_fit(ROWS[:9])),
    "large batch": ("stream", lambda m: m.partial_fit(np.tile(ROWS, (6, 1)))),
    "ica": ("ica", lambda m: m.fit(ROWS[:, :9])),
    "shapes": ("shapes", lambda m: m.fit(SHAPES[:, :5])),
    "enroll": ("eigenfaces", lambda m: m.enroll(FACES[:3], 9, refit=True)),
    "add": ("scan", lambda m: m.add(ROWS[:100] + 1e-3)),
}


@pytest.mark.parametrize("name", CHANGES)
def test_ctrl_c_anywhere_leaves_the_model_as_it_was(tiny_tasks, name):
    kind, change = CHANGES[name]
    make, ask = SHARED[kind]
    ask = stream_answers if kind == "stream" else ask
    whole = make()
    expected, calls = ask(copy.copy(whole)), 0
    while interrupted(partial(change, changed := copy.copy(whole)), calls):
        assert_equal(ask(changed), expected, f"after {calls} calls")
        calls += 1 + calls // 20
    assert calls


def refused(call, *arguments):
    with suppress(ValueError):
        call(*arguments)
        pytest.fail("it was not refused")


_FEW, _FEW_SPARSE, _FLAWED = ROWS[:30, :4], SPARSE[:60, :6], np.full((30, 4), np.nan)
_BANK = GaborBank([0.25], 1)
# Each: a small job, and how often to do it. The slowest ones repeat less.
SMALL_JOBS = {
    "pca": (lambda: PCA(2).fit_transform(_FEW), 10_000),
    "krylov": (lambda: PCA(1, solver="krylov").fit(_FEW), 1000),
    "sparse": (lambda: PCA(2).fit_transform(_FEW_SPARSE), 1000),
    "stream": (lambda: PCA(2).partial_fit(_FEW).components_, 2000),
    "refused": (lambda: (refused(PCA(2).fit, _FLAWED), refused(ExactIndex, _FLAWED)), 1000),
    "ica": (lambda: FastICA(2, tol=0.1).fit(_FEW), 1000),
    "search": (lambda: ExactIndex(_FEW).within(_FEW[:2], 1), 10_000),
    "shapes": (lambda: ShapeModel(2).fit(SHAPES[:5]), 2000),
    "filters": (lambda: _BANK.transform(wavelet_lowpass(FACES[0], "haar")), 2000),
    "eigenfaces": (lambda: Eigenfaces(2).fit(FACES[:4], NAMES[:4]).predict(FACES[0]), 1000),
    "rbf": (lambda: RBFNetwork().fit(_FEW[:6], NAMES[:6]), 500),
}


def resident_bytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or a leak could hide in what earlier tests have freed
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs /proc and glibc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer holds on to freed memory")
@pytest.mark.parametrize("name", SMALL_JOBS)
def test_thousands_of_fits_take_no_more_memory(name):
    job, times = SMALL_JOBS[name]
    for _ in range(times // 10):
        job()
    before = resident_bytes()
    for _ in range(times):
        job()
    assert resident_bytes() - before < 2**18
