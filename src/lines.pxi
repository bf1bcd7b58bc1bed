# The Python handle on a compressed matrix, and reading its entries in the working type.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from matrix cimport Matrix, describe, is_plain, read
from simd cimport prefetch, real

cdef enum:
    # Entries converted at a time. Short lines share the cost of that.
    WINDOW = 1024
    OUTSIDE = 1
    UNSORTED = 2

ctypedef fused index:
    int32_t
    int64_t

cdef struct Integers:
    const void* data
    bint wide

cdef struct Compressed:
    Integers starts, indices
    Matrix values
    Py_ssize_t lines, across

cdef struct Window:
    Py_ssize_t start, stop
    double values[WINDOW]  # of the working type, which may be narrower

cdef struct Ahead:
    size_t index, value
    Py_ssize_t index_size, value_size


cdef inline Ahead ahead_of(const Compressed* matrix, Py_ssize_t at) noexcept nogil:
    """Point at later entries, so that memory is read during the arithmetic."""
    cdef Py_ssize_t size = 8 if matrix.indices.wide else 4, stride = matrix.values.column_stride
    at += WINDOW
    return Ahead(
        <size_t>matrix.indices.data + at * size, <size_t>matrix.values.data + at * stride, size,
        stride,
    )


cdef inline void fetch(Ahead* ahead, int entries) noexcept nogil:
    prefetch(ahead.index)
    prefetch(ahead.value)
    ahead.index += entries * ahead.index_size
    ahead.value += entries * ahead.value_size


cdef inline Py_ssize_t item(Integers integers, Py_ssize_t i) noexcept nogil:
    if integers.wide:
        return (<const int64_t*>integers.data)[i]
    return (<const int32_t*>integers.data)[i]


cdef inline Py_ssize_t first_from(
    Integers indices, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t least
) noexcept nogil:
    """Return where the sorted indices from start to stop reach `least`."""
    cdef Py_ssize_t middle
    while start < stop:
        middle = (start + stop) // 2
        if item(indices, middle) < least:
            start = middle + 1
        else:
            stop = middle
    return start


cdef inline bint lies_as(const Compressed* matrix, const real* kind) noexcept nogil:
    return is_plain(&matrix.values, kind) and matrix.values.column_stride == sizeof(real)


cdef inline const real* values_at(
    const Compressed* matrix, Window* window, Py_ssize_t at, Py_ssize_t count, const real* kind
) noexcept nogil:
    """Return `count` values from `at` on: where they lie, or in the window, which slides on."""
    if lies_as(matrix, kind):
        return <const real*>matrix.values.data + at
    if at + count > window.stop:
        window.start, window.stop = at, min(at + WINDOW, matrix.values.columns)
        read(&matrix.values, 0, 1, at, window.stop - at, <real*>&window.values[0], 0)
    return <const real*>&window.values[0] + at - window.start


cdef int find_faults_as(
    const Compressed* matrix, const index* indices, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Short lines would end unpredictably, so the entries of all are checked in one loop."""
    cdef Py_ssize_t first = item(matrix.starts, start), end = item(matrix.starts, stop), line, i
    cdef Py_ssize_t falls = 0, at, following
    if not 0 <= first <= end <= matrix.values.columns:
        return OUTSIDE
    for line in range(start, stop):
        at, following = item(matrix.starts, line), item(matrix.starts, line + 1)
        if not at <= following <= end:
            return OUTSIDE
        if first < at < end:  # an index may fall where a line starts
            falls -= (at < following) & (indices[at] <= indices[at - 1])
    if first == end:
        return 0
    cdef index least = indices[first], greatest = least
    for i in range(first + 1, end):
        least, greatest = min(least, indices[i]), max(greatest, indices[i])
        falls += indices[i] <= indices[i - 1]
    return (OUTSIDE if least < 0 or greatest >= matrix.across else 0) | (UNSORTED if falls else 0)


cdef int find_faults(const Compressed* matrix, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    if start == stop:
        return 0
    if matrix.indices.wide:
        return find_faults_as(matrix, <const int64_t*>matrix.indices.data, start, stop)
    return find_faults_as(matrix, <const int32_t*>matrix.indices.data, start, stop)


cdef Integers hold_integers(array, Py_buffer* view) except *:
    if array.dtype != "i4" and array.dtype != "i8":
        raise TypeError("indices must be int32 or int64")
    PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS)
    return Integers(view.buf, view.itemsize == 8)


@cython.final
cdef class Lines:
    """SciPy's `indptr`, `indices` and `data`. Nothing but `faults` is safe until it finds none."""

    cdef Compressed matrix
    cdef Py_buffer starts_view, indices_view, values_view

    def __cinit__(self, starts, indices, values, Py_ssize_t across):
        self.matrix.starts = hold_integers(starts, &self.starts_view)
        self.matrix.indices = hold_integers(indices, &self.indices_view)
        describe(values[None, : len(indices)], &self.values_view, &self.matrix.values)
        self.matrix.lines, self.matrix.across = len(starts) - 1, across

    def __dealloc__(self):
        PyBuffer_Release(&self.starts_view)
        PyBuffer_Release(&self.indices_view)
        PyBuffer_Release(&self.values_view)

    def faults(self, Py_ssize_t start, Py_ssize_t stop):
        """Return the first line that points outside the matrix, or -1, and if any is unsorted."""
        cdef Py_ssize_t line, damaged = -1
        cdef int found
        with nogil:
            found = find_faults(&self.matrix, start, stop)
            for line in range(start, stop if found & OUTSIDE else start):
                if find_faults(&self.matrix, line, line + 1) & OUTSIDE:
                    damaged = line
                    break
        return damaged, (found & UNSORTED) != 0
