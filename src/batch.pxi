# A batch of queries on its way through a gallery.

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from matrix cimport Matrix, describe
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, ceil_div

cdef enum:
    LONGEST_FALLBACK = 64  # windows, before the screen gets another try
    FIRST_RADIUS_ROWS = 128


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


cdef inline void to_distances(const Space* space, double* keys, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if space.rooted:
        for i in range(count):
            keys[i] = sqrt(keys[i])
    elif space.cosine:  # half the squared chord is 1 - cos, without cancellation
        for i in range(count):
            keys[i] = min(keys[i] / 2, 2.0)
    elif space.product:
        for i in range(count):
            keys[i] = 0 - keys[i]


cdef void* writable(array, Py_ssize_t first, Py_ssize_t count, int* itemsize) except NULL:
    """Return the address of some items of a contiguous array, which the caller holds."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    PyBuffer_Release(&view)
    if first < 0 or view.len < (first + count) * view.itemsize:
        raise ValueError("the outputs do not match what was found")
    itemsize[0] = view.itemsize
    return <char*>view.buf + first * view.itemsize


@cython.final
cdef class Batch:
    """Rows start to stop of `queries`, each with its k best rows so far.

    If k is 0, each keeps all rows with a key up to `limit`, and more than `room` of them in all
    is an error. With `own`, the queries are the gallery's rows, and each skips itself.
    `refused` is the first unusable query, or -1.
    """

    cdef Gallery gallery
    cdef Codes codes
    cdef Queries queries
    cdef Screen screen
    cdef Scratch memory
    cdef Buffer block
    cdef readonly Py_ssize_t refused

    def __cinit__(
        self, Gallery gallery not None, Codes codes, queries, Py_ssize_t start, Py_ssize_t stop,
        Py_ssize_t k, double limit, bint own, Py_ssize_t room,
    ):
        cdef const Space* space = &gallery.space
        cdef Py_ssize_t count = stop - start, size = count * space.padded * 8, q
        cdef Py_ssize_t due = 2 * k + 1 if k else FIRST_RADIUS_ROWS
        cdef Py_ssize_t capacity = min(due + LONGEST_RUN, space.rows.rows + 1)
        cdef Py_ssize_t pitch = capacity * (3 if k else 2), floors = 2 * capacity if k else 0
        cdef Py_buffer view
        cdef Matrix matrix
        describe(queries, &view, &matrix)
        PyBuffer_Release(&view)  # the caller holds the array
        if matrix.columns != space.width or not 0 <= start < stop <= matrix.rows:
            raise ValueError("the queries do not match the gallery")
        reserve(&self.memory, size + count * (sizeof(Best) + pitch * 8))
        cdef double* vectors = <double*>take(&self.memory, size)
        cdef Best* best = <Best*>take(&self.memory, count * sizeof(Best))
        cdef double* keys = <double*>take(&self.memory, 0)
        with nogil:
            self.refused = admit(space, &matrix, start, count, vectors, NULL)
            for q in range(count):
                best[q] = Best(
                    entries=Entries(keys, <int64_t*>(keys + capacity)),
                    floors=keys + floors, size=0, due=due, ranked=0,
                    limit=INFINITY if k else limit, last=INT64_MAX,
                    skipped=start + q if own else -1, grown=NULL,
                )
                keys += pitch
        self.gallery, self.codes = gallery, codes
        self.queries.space, self.queries.vectors, self.queries.best = space, vectors, best
        self.queries.count, self.queries.k, self.queries.room = count, k, room
        self.queries.are_bytes = space.is_bytes and matrix.itemsize == 1 and not space.product

    def __dealloc__(self):
        cdef Py_ssize_t q
        for q in range(self.queries.count if self.queries.k == 0 else 0):
            free(self.queries.best[q].grown)
        release(&self.memory)
        release(&self.block.scratch)
        release(&self.screen.memory)
        release(&self.queries.spare.scratch)

    cdef int screen_rows(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Screen a window at a time, and scan directly while the screen passes too much."""
        cdef Queries* queries = &self.queries
        cdef const Space* space = queries.space
        cdef Py_ssize_t first, end, window = 0, fallback = 0, patience = 1
        # A few queries wait for memory, which serves longer runs better.
        cdef Py_ssize_t rows = WINDOW_ROWS * (1 if queries.count > TILE_ROWS else 8)
        cdef double saving = direct_cost(space, queries.count) - screen_cost(space, queries.count)
        cdef double spent
        if self.screen.probes == NULL:
            open_screen(queries, &self.codes.coding, &self.screen)
            end = min(start + first_block_rows(queries.k), stop)
            if queries.k:
                screen_first_block(queries, &self.screen, &self.block, start, end)
                start = end
        cdef Py_ssize_t windows = ceil_div(stop - start, rows)
        cdef Py_ssize_t step = scattering_step(windows) if queries.k else 1
        for _ in range(windows):
            first, window = start + window * rows, (window + step) % windows
            end = min(first + rows, stop)
            if fallback:
                scan_directly(queries, &self.block, first, end)
                fallback -= 1
                continue
            queries.pairs = 0
            screen_window(queries, &self.screen, first, end, start + window * rows)
            if queries.k == 0:
                rank_lists(queries, queries.best, queries.count, first, end)
            # Only for a radius do the queries rank together, and share rows.
            spent = ranking_cost(space, queries.pairs, queries.pairs if queries.k else rows)
            if spent > saving * rows:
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
        cdef Py_ssize_t k = queries.k, total = 0, size, q, i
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
                for q in range(queries.count):
                    tighten(queries, &queries.best[q])
                rank_lists(queries, queries.best, queries.count, 0, queries.space.rows.rows)
            for q in range(queries.count):
                best = &queries.best[q]
                if k and best.size > k + k // 4 + 24:
                    tighten(queries, best)
                size = min(k, best.size) if k else best.size
                sort_list(queries, best, &order)
                to_distances(queries.space, order.keys, size)
                memcpy(rows, order.indices, size * 8)
                if itemsize == 8:
                    memcpy(out, order.keys, size * 8)
                elif size:
                    fit &= max(fabs(order.keys[0]), fabs(order.keys[size - 1])) <= FLT_MAX
                    for i in range(size):
                        (<float*>out)[i] = <float>order.keys[i]
                rows, out = rows + size, out + size * itemsize
        return fit
