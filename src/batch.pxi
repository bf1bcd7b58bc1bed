# A batch of queries on its way through a gallery.

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from matrix cimport Matrix, describe, read
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, TILE_STRIPS, ceil_div, code_t, f32v, f64v, round_up
from strips cimport strip_rows

cdef enum:
    WINDOW_PANELS = 8         # the choice between the screens holds for a window of rows
    LONGEST_FALLBACK = 64     # windows, before codes get another try


cdef Py_ssize_t scattering_step(Py_ssize_t count) noexcept nogil:
    """Return a step that visits all of range(count) in no order, so sorted rows are no worse."""
    cdef Py_ssize_t step = <Py_ssize_t>(0.618 * count), a, b
    while True:
        step += 1
        a, b = count, step
        while b:
            a, b = b, a % b
        if a == 1:
            return step


cdef inline double to_distance(const Space* space, double key) noexcept nogil:
    if space.cosine:
        return min(key / 2, 2.0)  # half the squared chord is 1 - cos, without cancellation
    return 0 - key if space.product else sqrt(key) if space.rooted else key


@cython.final
cdef class Batch:
    """Rows start to stop of `queries`, each with its k best rows so far.

    If k is 0, each keeps all rows with a key up to `limit`, and `room` for entries in all
    turns negative if they do not fit. With `own`, the queries are the gallery's rows, and each
    skips itself. `refused` is the first unusable query, or -1.
    """

    cdef Gallery gallery
    cdef Queries queries
    cdef Screen coarse, fine
    cdef char* fine_panel
    cdef Scratch memory, coarse_memory, fine_memory
    cdef readonly Py_ssize_t refused, room

    def __cinit__(
        self, Gallery gallery not None, queries, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t k,
        double limit, bint own, Py_ssize_t room,
    ):
        cdef const Space* space = &gallery.space
        cdef Py_ssize_t count = stop - start, size = (count + 2) * space.padded * 8, q
        cdef Py_buffer view
        cdef Matrix matrix
        self.gallery, self.refused, self.room = gallery, -1, room
        reserve(&self.memory, size + count * (sizeof(Best) + k * sizeof(Entry)))
        cdef double* vectors = <double*>memset(take(&self.memory, size), 0, size)
        cdef Best* best = <Best*>take(&self.memory, count * sizeof(Best))
        cdef Entry* entries = <Entry*>take(&self.memory, 0)
        describe(queries, &view, &matrix)
        try:
            if matrix.columns != space.width or not 0 <= start <= stop <= matrix.rows:
                raise ValueError("the queries do not match the gallery")
            with nogil:
                read(&matrix, start, count, 0, space.width, vectors, space.padded)
                for q in range(count - 1, -1, -1):
                    if admit(space, vectors + q * space.padded) == 0:
                        self.refused = start + q
                    best[q] = Best(NULL, 0, k, limit, -1, k == 0, &self.room)
                    if k:
                        best[q].entries, best[q].limit = entries + q * k, INFINITY
                    if own:
                        best[q].skipped = start + q
        finally:
            PyBuffer_Release(&view)
        self.queries = Queries(
            space, count, matrix.itemsize == 1, vectors, best, vectors + count * space.padded
        )

    def __dealloc__(self):
        cdef Py_ssize_t q
        for q in range(self.queries.count):
            if self.queries.best[q].by_radius:
                free(self.queries.best[q].entries)
        release(&self.memory)
        release(&self.coarse_memory)
        release(&self.fine_memory)

    cdef int open_screen(self, bint fine) except -1 nogil:
        cdef Screen* screen = &self.fine if fine else &self.coarse
        cdef Scratch* memory = &self.fine_memory if fine else &self.coarse_memory
        cdef Py_ssize_t count = round_up(self.queries.count, TILE_ROWS)
        cdef Py_ssize_t panel = TILE_STRIPS * strip_bytes(<double*>NULL, self.queries.space.width)
        if screen.probes != NULL:
            return 0
        screen.pitch = self.queries.space.padded * (8 if fine else sizeof(code_t))
        reserve(memory, count * (sizeof(Probe) + screen.pitch) + (panel if fine else 0))
        screen.probes = <Probe*>take(memory, count * sizeof(Probe))
        screen.words = <char*>take(memory, count * screen.pitch)
        if fine:
            self.fine_panel = <char*>memset(take(memory, panel), 0, panel)
            prepare(&self.queries, screen, <double*>NULL)
        else:
            prepare(&self.queries, screen, <code_t*>NULL)
        return 0

    cdef int scan_finely(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Screen rows in float64, packing each panel as it comes."""
        cdef const Space* space = self.queries.space
        cdef double* row = self.queries.row
        cdef int per_strip = strip_rows(row), i
        cdef Py_ssize_t first, end
        self.open_screen(True)
        for first from start <= first < stop by per_strip * TILE_STRIPS:
            end = min(first + per_strip * TILE_STRIPS, stop)
            for i in range(end - first):
                load_row(space, first + i, row)
                place_row(
                    space, row, row + space.padded,
                    self.fine_panel + i // per_strip * strip_bytes(row, space.width), i % per_strip,
                )
            screen_panel(
                &self.queries, &self.fine, <double*>NULL, <f64v*>NULL, self.fine_panel,
                <size_t>self.fine_panel, first, first, end,
            )
        return 0

    def scan(self, Py_ssize_t start, Py_ssize_t stop):
        """Offer a range of the gallery's rows to every query."""
        cdef const Space* space = self.queries.space
        cdef Py_ssize_t rows = TILE_STRIPS * strip_rows(<code_t*>NULL)
        cdef Py_ssize_t size = TILE_STRIPS * strip_bytes(<code_t*>NULL, space.width)
        cdef Py_ssize_t begin = start // rows, end = ceil_div(stop, rows)
        cdef Py_ssize_t windows = ceil_div(end - begin, WINDOW_PANELS), window = 0, step
        cdef Py_ssize_t first, last, panel, following, losers, fallback = 0, patience = 1
        # In cycles, roughly: ranking one loser, and screening one window in float64.
        cdef double loser_cost = 50 + 0.6 * space.width
        cdef double fine_cost = WINDOW_PANELS * rows * (
            self.queries.count * (1 + space.width / 7.0) + 100 + 3 * space.width
        )
        if start >= stop:
            return
        with nogil:
            self.open_screen(False)
            step = scattering_step(windows)
            for _ in range(windows):
                first = begin + window * WINDOW_PANELS
                last = min(first + WINDOW_PANELS, end)
                window = (window + step) % windows
                if fallback:
                    self.scan_finely(max(start, first * rows), min(stop, last * rows))
                    fallback -= 1
                    continue
                losers = 0
                for panel in range(first, last):
                    following = panel + 1 if panel + 1 < last else begin + window * WINDOW_PANELS
                    losers += screen_panel(
                        &self.queries, &self.coarse, <code_t*>NULL, <f32v*>NULL,
                        space.codes + panel * size, <size_t>space.codes + following * size,
                        panel * rows, start, stop,
                    )
                if losers * loser_cost > fine_cost:
                    # One bad window may hold an outlier. Each more doubles the wait.
                    fallback, patience = patience - 1, min(2 * patience, LONGEST_FALLBACK)
                else:
                    patience = 1

    def descend(self, Tree tree not None):
        """Offer the rows of a tree to every query."""
        cdef Py_ssize_t q, padded = self.queries.space.padded
        with nogil:
            for q in range(self.queries.count):
                tree.visit(0, self.queries.vectors + q * padded, &self.queries.best[q])

    def absorb(self, Batch other not None):
        """Take in what the same queries found in other rows."""
        cdef Py_ssize_t q, i
        cdef Entry entry
        if other.room < 0:
            self.room = -1
        with nogil:
            for q in range(self.queries.count):
                for i in range(other.queries.best[q].size):
                    entry = other.queries.best[q].entries[i]
                    if entry.key <= self.queries.best[q].limit:
                        offer(&self.queries.best[q], entry.key, entry.index)

    def counts(self):
        """Return how many rows each query has kept."""
        cdef Py_ssize_t q
        return [self.queries.best[q].size for q in range(self.queries.count)]

    def finish(self, distances, int64_t[::1] indices):
        """Write every query's rows, best first, one query after another.

        `distances` is contiguous float32 or float64. Return whether all of them fit it.
        """
        cdef Py_ssize_t q, at = 0, i
        cdef Py_buffer view
        cdef Best* best
        cdef double distance
        cdef bint fit = True
        for q in range(self.queries.count):
            at += self.queries.best[q].size
        PyObject_GetBuffer(distances, &view, PyBUF_WRITABLE)
        PyBuffer_Release(&view)  # the caller holds the array
        if view.len != at * view.itemsize or indices.shape[0] != at:
            raise ValueError("the outputs do not match what was found")
        at = 0
        with nogil:
            for q in range(self.queries.count):
                best = &self.queries.best[q]
                sort_entries(best)
                for i in range(best.size):
                    distance = to_distance(self.queries.space, best.entries[i].key)
                    indices[at] = best.entries[i].index
                    if view.itemsize == 8:
                        (<double*>view.buf)[at] = distance
                    else:
                        fit &= fabs(distance) <= FLT_MAX
                        (<float*>view.buf)[at] = <float>distance
                    at += 1
        return fit
