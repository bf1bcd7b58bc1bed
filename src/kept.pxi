# A model's rows and its frame, kept ready for whatever arrays are to be multiplied by them.

cimport cython
from cpython.buffer cimport PyBuffer_Release

from matrix cimport Matrix, describe


@cython.final
cdef class Kept:
    """`rows` are float32 or float64, and set the working type. `frame` may be None."""

    cdef Reader reader
    cdef Packed strips
    cdef Py_buffer frame_view

    def __cinit__(self, rows, frame):
        self.reader = Reader(rows, None, rows.dtype.char)
        if frame is not None:
            hold_frame(frame, &self.frame_view, self.reader.columns, rows.itemsize)

    def __dealloc__(self):
        PyBuffer_Release(&self.frame_view)

    cdef Packed packed(self):
        """Pack the rows on first use. Threads that race to it each keep what they got."""
        if self.strips is None:
            self.strips = Packed(self.reader)
        return self.strips

    cdef int describe(self, array, Py_buffer* view, Matrix* matrix) except -1:
        """Point `matrix` at an array, in the frame. The caller releases `view`."""
        describe(array, view, matrix)
        matrix.frame = self.frame_view.buf
        if matrix.columns != self.reader.columns or not can_read(matrix, self.reader.working):
            PyBuffer_Release(view)
            raise ValueError("the factors differ in depth or working type")
        return 0
