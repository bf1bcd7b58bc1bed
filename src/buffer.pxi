# Working memory that grows to the largest size asked of it.

from scratch cimport Scratch, release, reserve, take

cdef struct Buffer:
    Scratch scratch
    Py_ssize_t size


cdef inline void* provide(Buffer* buffer, Py_ssize_t size) except NULL nogil:
    """Return at least `size` bytes, which may not be those of the last call."""
    if size >= buffer.size:
        release(&buffer.scratch)
        buffer.size = 0
        reserve(&buffer.scratch, size + size // 4 + 1024)
        buffer.size = size + size // 4 + 1024
    return take(&buffer.scratch, 0)
