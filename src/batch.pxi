# A batch of queries on its way through a gallery.

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from matrix cimport Matrix, describe, read
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, TILE_STRIPS, ceil_div, code_t, f32v, f64v, round_up
from strips cimport strip_rows

cdef enum:
    WINDOW_PANELS = 8         # the choice between the screens holds for a window of rows
    CACHE_BYTES = 1 << 21     # for a whole gallery of converted rows
    PREFETCH_LEAD = 8192      # bytes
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


cdef Py_ssize_t cache_slots(const Space* space, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Return how many converted rows to keep, where queries will share them: a power of two."""
    cdef Py_ssize_t rows = space.rows.rows
    if count < 8 or k and count * k < 2 * rows:
        return 1
    if k == 0 and space.width >= 128:
        return 64  # a panel's rows, which are ranked straight after it is screened
    return 2 << exponent_of(rows + 1) if rows * space.padded * 8 <= CACHE_BYTES else 1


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
    cdef readonly Py_ssize_t refused

    def __cinit__(
        self, Gallery gallery not None, queries, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t k,
        double limit, bint own, Py_ssize_t room,
    ):
        cdef const Space* space = &gallery.space
        cdef Py_ssize_t count = stop - start, slots = cache_slots(space, count, k), q
        cdef Py_ssize_t size = count + 2 * group_rows() + min(slots, space.rows.rows)
        cdef Py_ssize_t run = 1 if 1 < slots < space.rows.rows else 16
        cdef Py_ssize_t due = 2 * k + 1 if k else run
        cdef Py_ssize_t capacity = min(due, space.rows.rows) + LONGEST_RUN
        cdef Py_buffer view
        cdef Matrix matrix
        self.gallery, size = gallery, size * space.padded
        reserve(
            &self.memory,
            (size + slots) * 8 + count * sizeof(Best) + (count + 1) * capacity * sizeof(Entry),
        )
        cdef double* vectors = <double*>take(&self.memory, size * 8)
        cdef int64_t* cached = <int64_t*>memset(take(&self.memory, slots * 8), -1, slots * 8)
        cdef Best* best = <Best*>take(&self.memory, count * sizeof(Best))
        cdef Entry* entries = <Entry*>take(&self.memory, 0)
        describe(queries, &view, &matrix)
        try:
            if matrix.columns != space.width or not 0 <= start <= stop <= matrix.rows:
                raise ValueError("the queries do not match the gallery")
            with nogil:
                clear_padding(space, vectors, count + group_rows())
                read(&matrix, start, count, 0, space.width, vectors, space.padded)
                q = admit(space, vectors, count, NULL)
                self.refused = start + q if q >= 0 else -1
                for q in range(count):
                    best[q] = Best(
                        entries=entries + q * capacity, size=0, due=due,
                        limit=INFINITY if k else limit, last=INT64_MAX,
                        skipped=start + q if own else -1, ranked=0, capacity=capacity, grown=NULL,
                    )
        finally:
            PyBuffer_Release(&view)
        self.queries = Queries(
            space=space, count=count, k=k, are_bytes=matrix.itemsize == 1,
            vectors=vectors, best=best,
            group=vectors + count * space.padded,
            columns=<f64v*>(vectors + (count + group_rows()) * space.padded),
            cache=vectors + (count + 2 * group_rows()) * space.padded, cached=cached,
            mask=slots - 1, run=run, spare=entries + count * capacity, losers=0, room=room,
        )

    @property
    def room(self):
        return self.queries.room

    def __dealloc__(self):
        cdef Py_ssize_t q
        for q in range(self.queries.count):
            free(self.queries.best[q].grown)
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
        cdef double* group = self.queries.group
        cdef int per_strip = strip_rows(group), i, count, r
        cdef Py_ssize_t first, end
        self.open_screen(True)
        for first from start <= first < stop by per_strip * TILE_STRIPS:
            end = min(first + per_strip * TILE_STRIPS, stop)
            for i from 0 <= i < end - first by group_rows():
                count = min(group_rows(), end - first - i)
                for r in range(count):
                    load_row(space, first + i + r, group + r * space.padded)
                place_group(space, group, count, group, self.queries.columns, self.fine_panel, i)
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
        cdef Py_ssize_t first, last, panel, following, fallback = 0, patience = 1
        cdef Py_ssize_t lead = min(1 + PREFETCH_LEAD // size, WINDOW_PANELS)
        # In cycles, roughly: listing and ranking one loser, and screening one window in float64.
        cdef double loser_cost = 150 + 0.6 * space.width
        cdef double fine_cost = WINDOW_PANELS * rows * (
            self.queries.count * (1 + space.width / 7.0) + 100 + 3 * space.width
        )
        if start >= stop:
            return
        if 4 * self.queries.k >= 3 * space.rows.rows:  # too few rows lose to pay for a screen
            with nogil:
                list_every_row(&self.queries, start, stop)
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
                self.queries.losers = 0
                for panel in range(first, last):
                    following = panel + lead
                    if following >= last:
                        following += begin + window * WINDOW_PANELS - last
                    screen_panel(
                        &self.queries, &self.coarse, <code_t*>NULL, <f32v*>NULL,
                        space.codes + panel * size, <size_t>space.codes + following * size,
                        panel * rows, start, stop,
                    )
                if self.queries.losers * loser_cost > fine_cost:
                    # One bad window may hold an outlier. Each more doubles the wait.
                    fallback, patience = patience - 1, min(2 * patience, LONGEST_FALLBACK)
                else:
                    patience = 1

    def descend(self, Tree tree not None):
        """Offer the rows of a tree to every query."""
        cdef Queries* queries = &self.queries
        cdef Py_ssize_t q, padded = queries.space.padded
        with nogil:
            for q in range(queries.count):
                tree.visit(0, queries.vectors + q * padded, queries, &queries.best[q])

    def absorb(self, Batch other not None):
        """Take in what the same queries found in other rows."""
        cdef Py_ssize_t q, i
        cdef Best* best
        if other.queries.room < 0:
            self.queries.room = -1
        with nogil:
            for q in range(self.queries.count):
                best = &self.queries.best[q]
                for i in range(other.queries.best[q].size):
                    append(&self.queries, best, other.queries.best[q].entries[i])

    def counts(self):
        """Return how many rows each query has within the radius."""
        cdef Py_ssize_t q
        with nogil:
            for q in range(self.queries.count):
                rank_entries(&self.queries, &self.queries.best[q])
        return [self.queries.best[q].size for q in range(self.queries.count)]

    def finish(self, distances, int64_t[::1] indices):
        """Write every query's rows, best first, one query after another.

        `distances` is contiguous float32 or float64. Return whether all of them fit it.
        """
        cdef Py_ssize_t k = self.queries.k, q, at = 0, longest = 0, i
        cdef Py_buffer view
        cdef Scratch scratch
        cdef Best* best
        cdef double distance
        cdef bint fit = True
        for q in range(self.queries.count):
            best = &self.queries.best[q]
            at += min(k, best.size) if k else best.size
            longest = max(longest, best.size)
        PyObject_GetBuffer(distances, &view, PyBUF_WRITABLE)
        PyBuffer_Release(&view)  # the caller holds the array
        if view.len != at * view.itemsize or indices.shape[0] != at:
            raise ValueError("the outputs do not match what was found")
        at = 0
        reserve(&scratch, longest * sizeof(Entry))
        with nogil:
            for q in range(self.queries.count):
                best = &self.queries.best[q]
                if 0 < k < best.size:
                    tighten(&self.queries, best)
                settle(&self.queries, best, <Entry*>take(&scratch, 0))
                for i in range(best.size):
                    distance = to_distance(self.queries.space, best.entries[i].key)
                    indices[at] = best.entries[i].index
                    if view.itemsize == 8:
                        (<double*>view.buf)[at] = distance
                    else:
                        fit &= fabs(distance) <= FLT_MAX
                        (<float*>view.buf)[at] = <float>distance
                    at += 1
        release(&scratch)
        return fit
