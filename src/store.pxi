# Turning float64 totals into results, with a check that they are finite.

from libc.math cimport sqrt

from matrix cimport Matrix, transposed
from rows cimport largest_magnitude
from simd cimport real

ctypedef fused summed:
    double
    float


cdef inline bint store_line(
    const summed* totals, Py_ssize_t step, Py_ssize_t count, const char* base,
    Py_ssize_t base_stride, real* out,
) noexcept nogil:
    """Write base + totals to a contiguous line, and return whether all of it is finite."""
    cdef Py_ssize_t i
    cdef int faults = 0
    cdef real value
    for i in range(count):
        value = <real>(totals[i * step] + (<const double*>(base + i * base_stride))[0])
        faults |= value - value != 0
        out[i] = value
    return not faults


cdef bint store(
    const double* totals, Py_ssize_t pitch, Py_ssize_t step, Range rows, Range columns, Matrix base,
    Matrix out,
) noexcept nogil:
    """Write a block of base + totals to `out`, along whichever of its axes is contiguous."""
    cdef Py_ssize_t i
    cdef bint finite = True
    cdef const char* source
    cdef const char* target
    if out.column_stride != out.itemsize or out.columns == 1 and out.row_stride == out.itemsize:
        out, base = transposed(&out), transposed(&base)
        rows, columns, pitch, step = columns, rows, step, pitch
    cdef Py_ssize_t count = columns.stop - columns.start
    for i in range(rows.start, rows.stop):
        source = base.data + i * base.row_stride + columns.start * base.column_stride
        target = out.data + i * out.row_stride + columns.start * out.itemsize
        # Constant strides get their own, vectorised, copy of the loop.
        if out.itemsize == 8 and step == 1 and base.column_stride == 8:
            finite &= store_line(totals, 1, count, source, 8, <double*>target)
        elif out.itemsize == 8 and step == 1 and base.column_stride == 0:
            finite &= store_line(totals, 1, count, source, 0, <double*>target)
        elif out.itemsize == 8:
            finite &= store_line(totals, step, count, source, base.column_stride, <double*>target)
        elif step == 1 and base.column_stride == 8:
            finite &= store_line(totals, 1, count, source, 8, <float*>target)
        elif step == 1 and base.column_stride == 0:
            finite &= store_line(totals, 1, count, source, 0, <float*>target)
        else:
            finite &= store_line(totals, step, count, source, base.column_stride, <float*>target)
        totals += pitch
    return finite


def finish(double[::1] values, double base, double first, double second, bint root):
    """Turn v into base + v·first·second, or the root of that. Return the largest magnitude."""
    cdef Py_ssize_t count = values.shape[0], i
    cdef double peak
    if not count:
        return 0.0
    cdef double* value = &values[0]
    with nogil:
        for i in range(count):
            value[i] = base + value[i] * first * second
        for i in range(count if root else 0):
            value[i] = sqrt(value[i])
        peak = largest_magnitude(value, count)
    return peak
