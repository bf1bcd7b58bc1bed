# A batch of queries on its way through a gallery.

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free

from matrix cimport describe
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, ceil_div, real

cdef enum:
    LONGEST_FALLBACK = 64  # windows, before the screen gets another try
    BLUNT_WINDOWS = 3      # in a row with much ranking, before bounds are given up
    FIRST_RADIUS_ROWS = 128
    SORTED_SPARES = 8      # so few more rows cost less to sort than to select from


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


cdef inline bint write_out(
    Space space, Entries entries, Py_ssize_t count, real* distances, int64_t* indices
) noexcept nogil:
    """Turn sorted keys into distances, and return whether they fit their type."""
    cdef Py_ssize_t i
    cdef double key
    for i in range(count):
        key, indices[i] = entries.keys[i], entries.indices[i]
        if space.cosine:  # half the squared chord is 1 - cos, without cancellation
            distances[i] = <real>min(key / 2, 2.0)
        else:
            distances[i] = <real>(sqrt(key) if space.rooted else 0 - key if space.product else key)
    return count == 0 or max(fabs(distances[0]), fabs(distances[count - 1])) < INFINITY


cdef void* writable(array, Py_ssize_t first, Py_ssize_t count, int* itemsize) except NULL:
    """Return the address of some items of a contiguous array, which the caller holds."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    PyBuffer_Release(&view)
    if first < 0 or view.len < (first + count) * view.itemsize:
        raise ValueError("the outputs do not match what was found")
    itemsize[0] = view.itemsize
    return <char*>view.buf + first * view.itemsize


cdef int open_lists(
    Queries* queries, Py_ssize_t count, Py_ssize_t longest, double limit, bint own, Scratch* memory
) except -1 nogil:
    """Give each of `count` queries an empty list, and room for its vector."""
    cdef Py_ssize_t k = queries.k, rows = queries.space.rows.rows, q
    cdef Py_ssize_t size = 0 if queries.are_codes else count * queries.space.padded * 8
    cdef Py_ssize_t due = 2 * k + 1 if k else FIRST_RADIUS_ROWS
    if k > 1 and rows < due + SORTED_SPARES:
        due += SORTED_SPARES
    cdef Py_ssize_t capacity = min(due + LONGEST_RUN, rows + 1), pitch = list_bytes(k, capacity)
    reserve(memory, size + count * (sizeof(Best) + pitch))
    queries.vectors = <double*>take(memory, size)
    cdef Best* best = <Best*>take(memory, count * sizeof(Best))
    cdef char* lists = <char*>take(memory, 0)
    for q in range(count):
        lay_out(&best[q], k, <double*>(lists + q * pitch), capacity)
        best[q].size, best[q].ranked, best[q].due, best[q].grown = 0, 0, due, NULL
        best[q].limit, best[q].last = INFINITY if k else limit, INT64_MAX
        best[q].longest, best[q].skipped = longest, queries.start + q if own else -1
    queries.best, queries.count = best, count
    return 0


cdef Py_ssize_t load_queries(Queries* queries) noexcept nogil:
    """Read and check the queries, a cache's worth at a time. Return the first to refuse, or -1."""
    cdef const Space* space = queries.space
    cdef Py_ssize_t piece = rows_in(space, FIRST_CACHE_BYTES), refused, q
    for q from 0 <= q < queries.count by piece:
        refused = admit(
            space, &queries.matrix, queries.start + q, min(piece, queries.count - q),
            queries.vectors + q * space.padded, NULL,
        )
        if refused >= 0:
            return refused
    return -1


@cython.final
cdef class Batch:
    """Rows start to stop of `queries`, each with its k best rows so far.

    If k is 0, each keeps all rows with a key up to `limit`, and more than `room` of them in all
    is an error. With `own`, the queries are the gallery's rows, and each skips itself.
    `refused` is the first unusable query, or -1.
    """

    cdef Gallery gallery
    cdef Codes codes
    cdef object array  # that holds the queries
    cdef Queries queries
    cdef Screen screen
    cdef Scratch memory
    cdef Buffer block
    cdef Py_ssize_t blunt_windows
    cdef bint is_tight  # the first limit was taken from all rows
    cdef readonly Py_ssize_t refused

    def __cinit__(
        self, Gallery gallery not None, Codes codes, queries, Py_ssize_t start, Py_ssize_t stop,
        Py_ssize_t k, double limit, bint own, Py_ssize_t room,
    ):
        cdef const Space* space = &gallery.space
        cdef Queries* asked = &self.queries
        cdef Py_ssize_t longest = 0
        cdef Py_buffer view
        describe(queries, &view, &asked.matrix)
        PyBuffer_Release(&view)
        if asked.matrix.columns != space.width or not 0 <= start < stop <= asked.matrix.rows:
            raise ValueError("the queries do not match the gallery")
        self.gallery, self.codes, self.array = gallery, codes, queries
        asked.space, asked.start, asked.k, asked.room = space, start, k, room
        asked.ranks_at_once = k == 0  # a radius is a limit already
        if codes is not None and gives_keys(space, asked.matrix.itemsize):
            asked.are_bytes, asked.are_codes = True, copies_bytes(&codes.coding, &asked.matrix)
        elif codes is not None and codes_are_narrow():  # wide ones leave few rows in doubt
            longest = k * (3 + space.width // 100) + space.width // 2
        with nogil:
            open_lists(asked, stop - start, longest, limit, own, &self.memory)
            self.refused = -1 if asked.are_codes else load_queries(asked)

    def __dealloc__(self):
        cdef Py_ssize_t q
        for q in range(self.queries.count):
            if self.queries.best[q].grown != NULL:
                free(self.queries.best[q].grown)
        release(&self.memory)
        release(&self.block.scratch)
        release(&self.screen.memory)
        release(&self.queries.spare.scratch)
        release(&self.queries.pairs.scratch)

    cdef int rank_window(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Queries* queries = &self.queries
        cdef int q
        rank_lists(queries, queries.best, queries.count, start, stop)
        for q in range(queries.count if queries.k else 0):
            if queries.best[q].size > 2 * queries.k:
                shorten(queries, &queries.best[q])
            follow_limit(queries, &self.screen, q)
        return 0

    cdef int give_up_bounds(self, Py_ssize_t window) except -1 nogil:
        """Rank after each window from now on, which is cheaper than each list ranking alone."""
        cdef Queries* queries = &self.queries
        cdef Py_ssize_t q
        for q in range(queries.count):
            lengthen(queries, &queries.best[q], queries.best[q].due + window)
            queries.best[q].longest = 0
        queries.ranks_at_once = True
        return self.rank_window(0, queries.space.rows.rows)

    cdef int screen_rows(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Screen a window at a time, and scan directly while the screen passes too much."""
        cdef Queries* queries = &self.queries
        cdef const Space* space = queries.space
        cdef Py_ssize_t first, end, window = 0, fallback = 0, patience = 1, q
        # A few queries wait for memory, which serves longer runs better.
        cdef Py_ssize_t rows = WINDOW_ROWS * (1 if queries.count > TILE_ROWS else 8)
        cdef double screening = rows * screen_cost(space, queries.count), ranking
        if self.screen.probes == NULL:
            open_screen(queries, &self.codes.coding, &self.screen)
            end = min(start + first_block_rows(queries.k), stop)
            if queries.k:
                screen_first_block(queries, &self.screen, &self.block, start, end)
                self.is_tight, start = end - start == space.rows.rows, end
        for q in range(queries.count if start < stop else 0):
            follow_limit(queries, &self.screen, q)
        cdef Py_ssize_t windows = ceil_div(stop - start, rows)
        cdef Py_ssize_t step = scattering_step(windows) if queries.k else 1
        for _ in range(windows):
            first, window = start + window * rows, (window + step) % windows
            end = min(first + rows, stop)
            if fallback:
                scan_directly(queries, &self.block, first, end)
                fallback -= 1
                continue
            queries.ranked = 0
            screen_window(queries, &self.screen, first, end, start + window * rows)
            if queries.ranks_at_once:
                self.rank_window(first, end)
            if queries.are_codes:  # nothing is ranked, so there is nothing to save
                continue
            ranking = ranking_cost(space, queries.ranked, rows)
            self.blunt_windows = self.blunt_windows + 1 if ranking > screening / 2 else 0
            if self.blunt_windows == BLUNT_WINDOWS and not queries.ranks_at_once:
                self.give_up_bounds(rows)
            elif screening + ranking > rows * direct_cost(space, queries.count):
                # One bad window may hold an outlier. Each more lengthens the wait.
                fallback, patience = patience, min(4 * patience, LONGEST_FALLBACK)
            else:
                patience = 1
        return 0

    def scan(self, Py_ssize_t start, Py_ssize_t stop):
        """Offer a range of the gallery's rows to every query. With codes, it begins a panel."""
        if start >= stop:
            return
        if self.codes is None:
            with nogil:
                scan_directly(&self.queries, &self.block, start, stop)
        else:
            with nogil:
                self.screen_rows(start, stop)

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
        cdef Best found
        with nogil:
            for q in range(self.queries.count):
                best, found = &self.queries.best[q], other.queries.best[q]
                for i in range(found.size):
                    offer(best, found.floors[i], found.entries.keys[i], found.entries.indices[i])
                    make_room(&self.queries, best)

    def count(self, counts, Py_ssize_t first):
        """Write how many rows each query has within the radius, as int64. Return their sum."""
        cdef Py_ssize_t total = 0, q
        cdef int itemsize
        cdef int64_t* out = <int64_t*>writable(counts, first, self.queries.count, &itemsize)
        for q in range(self.queries.count):
            out[q] = self.queries.best[q].size
            total += out[q]
        return total

    def finish(self, distances, indices, Py_ssize_t first):
        """Write every query's rows, best first, one query after another, from item `first` on.

        `distances` is float32 or float64, and `indices` int64. Return whether all distances fit.
        """
        cdef Queries* queries = &self.queries
        cdef Py_ssize_t k = queries.k, total = 0, size, q
        cdef bint is_screened = self.codes is not None, fit = True
        cdef Entries order
        cdef Best* best
        cdef int itemsize
        for q in range(queries.count):
            total += k or queries.best[q].size
        cdef int64_t* rows = <int64_t*>writable(indices, first, total, &itemsize)
        cdef char* out = <char*>writable(distances, first, total, &itemsize)
        with nogil:
            if k and is_screened:
                for q in range(0 if self.is_tight else queries.count):
                    tighten(queries, &queries.best[q])
                settle(queries)
            for q in range(queries.count):
                best = &queries.best[q]
                if k and best.size > k + k // 4 + 24:
                    tighten(queries, best)
                size = min(k, best.size) if k else best.size
                order = in_order(best, <double*>provide(&queries.spare, 24 * best.size))
                if itemsize == 8:
                    write_out(queries.space[0], order, size, <double*>out, rows)
                else:
                    fit &= write_out(queries.space[0], order, size, <float*>out, rows)
                rows, out = rows + size, out + size * itemsize
        return fit
