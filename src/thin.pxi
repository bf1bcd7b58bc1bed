# Products of a few rows, where packing the other factor would cost more than the product.

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset

from matrix cimport Matrix, describe, read
from rows cimport add_rows, dots
from scratch cimport Scratch, release, reserve, take
from simd cimport real

from numpy import empty


cdef inline bint store_row(
    const real* sums, const double* base, Py_ssize_t count, char* out, int itemsize
) noexcept nogil:
    if itemsize == 8:
        return store_line(sums, 1, count, <const char*>base, 8, <double*>out)
    return store_line(sums, 1, count, <const char*>base, 8, <float*>out)


cdef int thin_rows(
    const Matrix* left, const real* right, Py_ssize_t width, bint by_dots, const double* base,
    char* out, int size,
) except -1 nogil:
    cdef Py_ssize_t depth = left.columns, i
    cdef bint finite = True
    cdef Scratch scratch
    reserve(&scratch, (depth + width) * 8)
    cdef real* row = <real*>take(&scratch, depth * sizeof(real))
    cdef double* totals = <double*>take(&scratch, width * 8)
    cdef real* combined = <real*>totals
    for i in range(left.rows):
        read(left, i, 1, 0, depth, row, 0)
        if by_dots:
            dots(<const real*>row, right, depth, width, depth, totals)
            finite &= store_row(<const double*>totals, base, width, out + i * width * size, size)
        else:
            memset(combined, 0, width * sizeof(real))
            add_rows(combined, <const real*>row, right, width, depth, width)
            finite &= store_row(<const real*>combined, base, width, out + i * width * size, size)
    release(&scratch)
    return finite


@cython.final
cdef class Thin:
    """The map from A to base + A B, or base + A Bᵀ, with all but A checked once and kept.

    B is C-contiguous float32 or float64, and sets the working type. `frame` is None or A's
    frame, `base` a float64 row, and `dtype` that of the results.
    """

    cdef Reader right
    cdef const double[::1] base
    cdef Py_buffer frame_view
    cdef Py_ssize_t depth, width
    cdef bint transpose
    cdef object dtype

    def __cinit__(self, right, bint transpose, frame, const double[::1] base not None, dtype):
        self.right = Reader(right, None, right.dtype.char)
        self.transpose, self.base, self.dtype = transpose, base, dtype
        self.depth, self.width = right.shape[::-1] if transpose else right.shape
        if not right.flags.c_contiguous or base.shape[0] != self.width:
            raise ValueError("the factor is not contiguous, or does not match the base")
        if frame is not None:
            hold_frame(frame, &self.frame_view, self.depth, right.itemsize)

    def __dealloc__(self):
        PyBuffer_Release(&self.frame_view)

    def apply(self, array):
        """Return the result for a 2-D array, and whether all of it is finite."""
        cdef Py_buffer view, target
        cdef Matrix left
        cdef bint finite
        cdef const double* base = &self.base[0]
        describe(array, &view, &left)
        try:
            if left.columns != self.depth or not can_read(&left, self.right.working):
                raise ValueError("the factors differ in depth or working type")
            left.frame = self.frame_view.buf
            out = empty((left.rows, self.width), self.dtype)
            PyObject_GetBuffer(out, &target, PyBUF_WRITABLE)
            PyBuffer_Release(&target)  # `out` is ours alone, and keeps its memory
            with nogil:
                if self.right.working == DOUBLE:
                    finite = thin_rows(
                        &left, <const double*>self.right.matrix.data, self.width, self.transpose,
                        base, <char*>target.buf, target.itemsize,
                    )
                else:
                    finite = thin_rows(
                        &left, <const float*>self.right.matrix.data, self.width, self.transpose,
                        base, <char*>target.buf, target.itemsize,
                    )
        finally:
            PyBuffer_Release(&view)
        return out, finite
