# Working memory for one kernel call: a single allocation, handed out in aligned pieces.

from libc.stdlib cimport free, malloc

from simd cimport GUARD_BYTES, forbid, round_up

cdef enum:
    CACHE_LINE = 64
    MOST_PIECES = 8

cdef struct Scratch:
    void* allocation
    char* next


cdef inline void* aligned(void* room) noexcept nogil:
    """Return the next start of a cache line. A vector stored across two takes twice as long."""
    return <void*>((<size_t>room | (CACHE_LINE - 1)) + 1)


cdef inline Py_ssize_t odd_lines(Py_ssize_t size) noexcept nogil:
    """Round up to an odd number of cache lines, a stride that spreads over all the cache's sets."""
    return round_up(size, CACHE_LINE) | CACHE_LINE


cdef inline int reserve(Scratch* scratch, Py_ssize_t size) except -1 nogil:
    """Allocate room for up to MOST_PIECES pieces of `size` bytes in all."""
    scratch.allocation = malloc(size + CACHE_LINE + MOST_PIECES * (CACHE_LINE + GUARD_BYTES))
    scratch.next = <char*>aligned(scratch.allocation)
    if scratch.allocation == NULL:
        with gil:
            raise MemoryError(f"could not allocate {size} bytes of working memory")
    return 0


cdef inline void* take(Scratch* scratch, Py_ssize_t size) noexcept nogil:
    cdef char* piece = scratch.next
    scratch.next += round_up(size, CACHE_LINE)
    # AddressSanitizer sees one allocation, so it is told of a gap after each piece. A last piece
    # of size 0 is all that remains.
    if size:
        forbid(scratch.next, GUARD_BYTES)
        scratch.next += GUARD_BYTES
    return piece


cdef inline void release(Scratch* scratch) noexcept nogil:
    free(scratch.allocation)
