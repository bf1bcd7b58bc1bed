# A fixed affine map. A few rows go one at a time, since packing would cost more than they do.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset

from matrix cimport Matrix, plain, read
from rows cimport add_rows, dots
from scratch cimport Scratch, release, reserve, take
from simd cimport f32v, f64v, real

from numpy import empty

cdef enum:
    # Rows go one at a time if they would not half fill a tile, or cost less than setting tiles up.
    TILING_COST = 4000
    THIN_ROW_COST = 400


cdef inline bint store_row(
    const real* sums, const double* base, Py_ssize_t count, char* out, int itemsize
) noexcept nogil:
    if itemsize == 8:
        return store_line(sums, 1, count, <const char*>base, 8, <double*>out)
    return store_line(sums, 1, count, <const char*>base, 8, <float*>out)


cdef int thin_rows(
    const Matrix* left, Range rows, const real* right, bint by_dots, const double* base, Matrix out
) except -1 nogil:
    cdef Py_ssize_t depth = left.columns, width = out.columns, i
    cdef char* line
    cdef bint finite = True
    cdef Scratch scratch
    reserve(&scratch, (depth + width) * 8)
    cdef real* row = <real*>take(&scratch, depth * sizeof(real))
    cdef double* totals = <double*>take(&scratch, width * 8)
    cdef real* combined = <real*>totals
    for i in range(rows.start, rows.stop):
        line = <char*>out.data + i * out.row_stride
        read(left, i, 1, 0, depth, row, 0)
        if by_dots:
            dots(<const real*>row, right, depth, width, depth, totals)
            finite &= store_row(<const double*>totals, base, width, line, out.itemsize)
        else:
            memset(combined, 0, width * sizeof(real))
            add_rows(combined, <const real*>row, right, width, depth, width)
            finite &= store_row(<const real*>combined, base, width, line, out.itemsize)
    release(&scratch)
    return finite


@cython.final
cdef class Map:
    """The map from A to base + A B, or base + A Bᵀ, with all but A checked once and kept.

    B is C-contiguous float32 or float64, and sets the working type. `frame` is None or A's
    frame, `base` a float64 row, and `dtype` that of the results.
    """

    cdef Kept factor
    cdef const double[::1] base
    cdef bint transpose
    cdef object dtype

    def __cinit__(self, right, bint transpose, frame, const double[::1] base not None, dtype):
        self.factor = Kept(right if transpose else right.T, frame)
        self.transpose, self.base, self.dtype = transpose, base, dtype
        if not right.flags.c_contiguous or base.shape[0] != self.factor.reader.rows:
            raise ValueError("the factor is not contiguous, or does not match the base")

    def apply(self, array):
        """Return the result for a 2-D array, and whether all of it is finite."""
        out = empty((len(array), self.base.shape[0]), self.dtype)
        return out, self.write(array, out, 0, len(array))

    cdef bint is_thin(self, Py_ssize_t rows):
        cdef Reader right = self.factor.reader
        return rows <= max(2, TILING_COST // (right.rows * right.columns + THIN_ROW_COST))

    def prepare(self, Py_ssize_t rows):
        """Pack the factor if so many rows need it, or the threads of a job would each do that."""
        if not self.is_thin(rows):
            self.factor.packed()

    cpdef bint write(self, array, out, Py_ssize_t start, Py_ssize_t stop) except -1:
        """Set rows start to stop of `out`, and return whether they are finite."""
        cdef Py_buffer view, out_view
        cdef Matrix left, target
        self.factor.describe(array, &view, &left)
        try:
            PyObject_GetBuffer(out, &out_view, PyBUF_STRIDES | PyBUF_WRITABLE)
            target = plain(<double*>out_view.buf, left.rows, self.base.shape[0], 0)
            target.row_stride, target.itemsize = out_view.strides[0], out_view.itemsize
            target.column_stride = out_view.strides[1]
            PyBuffer_Release(&out_view)  # the caller holds `out`
            return self.multiply(&left, Range(start, stop), target)
        finally:
            PyBuffer_Release(&view)

    cdef int multiply(self, const Matrix* left, Range rows, Matrix out) except -1:
        cdef const Matrix* right = &self.factor.reader.matrix
        cdef const double* base = &self.base[0]
        cdef bint double_ = self.factor.reader.working == DOUBLE
        if self.is_thin(left.rows) and out.column_stride == out.itemsize:
            with nogil:
                if double_:
                    return thin_rows(
                        left, rows, <const double*>right.data, self.transpose, base, out
                    )
                return thin_rows(left, rows, <const float*>right.data, self.transpose, base, out)
        cdef Packed packed = self.factor.packed()
        cdef Matrix addend = plain(base, left.rows, out.columns, 0)
        with nogil:
            if double_:
                return multiply_rows(
                    left, rows, &packed.factor, <double*>NULL, <f64v*>NULL, addend, out
                )
            return multiply_rows(left, rows, &packed.factor, <float*>NULL, <f32v*>NULL, addend, out)
