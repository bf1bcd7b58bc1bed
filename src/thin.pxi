# Products of a few rows, where packing the other factor would cost more than the product.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset

from matrix cimport Matrix, read
from rows cimport add_rows, dots
from scratch cimport Scratch, release, reserve, take
from simd cimport real


cdef int thin_rows(
    const Matrix* left, const real* right, Py_ssize_t width, bint by_dots, const double* base,
    char* out, int out_size,
) except -1 nogil:
    cdef Py_ssize_t depth = left.columns, i, j
    cdef double zero = 0
    cdef Py_ssize_t base_stride = 0 if base == NULL else 8
    cdef const char* addend = <const char*>&zero if base == NULL else <const char*>base
    cdef bint finite = True
    cdef Scratch scratch
    reserve(&scratch, (depth + 2 * width) * 8)
    cdef real* row = <real*>take(&scratch, depth * sizeof(real))
    cdef double* totals = <double*>take(&scratch, width * 8)
    cdef real* combined = <real*>totals if real is double else <real*>take(&scratch, 0)
    for i in range(left.rows):
        read(left, i, 1, 0, depth, row, 0)
        if by_dots:
            dots(<const real*>row, right, depth, width, depth, totals)
        else:
            memset(combined, 0, width * sizeof(real))
            add_rows(combined, <const real*>row, right, width, depth, width)
            if real is float:
                for j in range(width):
                    totals[j] = combined[j]
        if out_size == 8:
            finite &= store_line(totals, 1, width, addend, base_stride, <double*>out + i * width)
        else:
            finite &= store_line(totals, 1, width, addend, base_stride, <float*>out + i * width)
    release(&scratch)
    return finite


def multiply_thin(Reader left not None, right, bint transpose, base, out):
    """Set `out` to base + A B, or base + A Bᵀ, and return whether it is finite.

    All are C-contiguous: B of the working type, `base` None or one float64 row, `out` float32
    or float64. They come as plain buffers because memoryviews would double a one-row call.
    """
    cdef Py_buffer factor, addend, target
    cdef Py_ssize_t width
    cdef bint finite
    memset(&factor, 0, sizeof(factor))
    target = addend = factor
    try:
        PyObject_GetBuffer(right, &factor, PyBUF_C_CONTIGUOUS)
        PyObject_GetBuffer(out, &target, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
        if base is not None:
            PyObject_GetBuffer(base, &addend, PyBUF_C_CONTIGUOUS)
        width = target.shape[1]
        if (
            factor.len != width * left.columns * (8 if left.working == DOUBLE else 4)
            or target.shape[0] != left.rows or base is not None and addend.len != width * 8
        ):
            raise ValueError("the factors differ in size or working type")
        with nogil:
            if left.working == DOUBLE:
                finite = thin_rows(
                    &left.matrix, <const double*>factor.buf, width, transpose,
                    <const double*>addend.buf, <char*>target.buf, target.itemsize,
                )
            else:
                finite = thin_rows(
                    &left.matrix, <const float*>factor.buf, width, transpose,
                    <const double*>addend.buf, <char*>target.buf, target.itemsize,
                )
    finally:
        PyBuffer_Release(&factor)
        PyBuffer_Release(&addend)
        PyBuffer_Release(&target)
    return finite
