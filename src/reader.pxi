# The Python handle on a matrix: which array, in which frame, in which working type.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer

from matrix cimport Matrix, describe, read, transposed
from simd cimport DOT_DEPTH, STRIP_BYTES, TILE_STRIPS

BYTE_DOT = DOT_DEPTH == 4

cdef enum:
    DOUBLE = 100  # "d"
    SINGLE = 102  # "f"
    CODES = 98    # "b"

cdef struct Range:
    Py_ssize_t start, stop

cdef char[TILE_STRIPS * STRIP_BYTES] ZEROS


cdef double* data_of(array) except NULL:
    """Return the memory of a new float64 array, valid while the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef double* data = <double*>view.buf
    PyBuffer_Release(&view)
    return data


cdef int hold_frame(object frame, Py_buffer* view, Py_ssize_t columns, int itemsize) except -1:
    PyObject_GetBuffer(frame, view, PyBUF_C_CONTIGUOUS)
    if view.itemsize != itemsize or view.len != 3 * columns * itemsize:
        raise ValueError("the frame does not match the array or the working type")
    return 0


cdef bint can_read(const Matrix* matrix, char working) noexcept:
    if working == CODES:
        return matrix.itemsize == 1
    if working == SINGLE:
        return matrix.kind == c"f" and matrix.itemsize <= 8
    return working == DOUBLE and matrix.kind in b"buif"


@cython.final
cdef class Reader:
    """A 2-D array as the products see it.

    `working` is "d" for float64, "f" for float32 (from floats) or "b" for exact integer codes
    (from bytes; 128 is taken off unsigned ones). `frame` is None or a (3, columns) array of
    the working type: origins, scales and offsets. `roots` is None or a factor for each row.
    """

    cdef Matrix matrix
    cdef Py_buffer view, frame_view
    cdef const double[::1] roots
    cdef char working
    cdef readonly Py_ssize_t rows, columns

    def __cinit__(self, array, frame=None, str working="d", bint transpose=False, roots=None):
        if array.ndim != 2:
            raise ValueError("a reader needs a 2-D array")
        self.working = ord(working)
        describe(array, &self.view, &self.matrix)
        if not can_read(&self.matrix, self.working):
            raise TypeError(f"cannot read {array.dtype} as working type {working!r}")
        if frame is not None:
            hold_frame(
                frame, &self.frame_view, self.matrix.columns, 8 if self.working == DOUBLE else 4
            )
            self.matrix.frame = self.frame_view.buf
        if roots is not None:
            self.roots = roots
            if self.roots.shape[0] != self.matrix.rows or self.working == CODES:
                raise ValueError("the weights do not match the array or the working type")
            self.matrix.roots = &self.roots[0] if self.matrix.rows else NULL
        if transpose:
            self.matrix = transposed(&self.matrix)
        self.rows, self.columns = self.matrix.rows, self.matrix.columns

    def __dealloc__(self):
        PyBuffer_Release(&self.view)
        PyBuffer_Release(&self.frame_view)

    @property
    def working_type(self):
        return chr(self.working)

    def read(self, Py_ssize_t row, double[:, ::1] out):
        """Fill `out` with the rows from `row` on. The working type must be float64."""
        if self.working != DOUBLE or out.shape[1] != self.columns or row + out.shape[0] > self.rows:
            raise ValueError("the block does not match the reader")
        if not (out.shape[0] and out.shape[1]):
            return
        with nogil:
            read(&self.matrix, row, out.shape[0], 0, self.columns, &out[0, 0], self.columns)
