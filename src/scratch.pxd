# Working memory for one kernel call: a single allocation, handed out in aligned pieces.

from libc.stdlib cimport free, malloc

from simd cimport round_up

cdef extern from *:
    """
    /* AddressSanitizer sees one allocation, so it is told of a forbidden gap after each piece. */
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define SCRATCH_GAP 64
    #else
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #define SCRATCH_GAP 0
    #endif
    """
    enum: SCRATCH_GAP
    void forbid "ASAN_POISON_MEMORY_REGION"(void* start, size_t size) nogil

cdef enum:
    CACHE_LINE = 64
    MOST_PIECES = 8

cdef struct Scratch:
    void* allocation
    char* next


cdef inline int reserve(Scratch* scratch, Py_ssize_t size) except -1 nogil:
    """Allocate room for up to MOST_PIECES pieces of `size` bytes in all."""
    scratch.allocation = malloc(size + CACHE_LINE + MOST_PIECES * (CACHE_LINE + SCRATCH_GAP))
    scratch.next = <char*>((<size_t>scratch.allocation | (CACHE_LINE - 1)) + 1)
    if scratch.allocation == NULL:
        with gil:
            raise MemoryError(f"could not allocate {size} bytes of working memory")
    return 0


cdef inline void* take(Scratch* scratch, Py_ssize_t size) noexcept nogil:
    cdef char* piece = scratch.next
    scratch.next += round_up(size, CACHE_LINE)
    if size:  # a last piece of size 0 is all that remains
        forbid(scratch.next, SCRATCH_GAP)
        scratch.next += SCRATCH_GAP
    return piece


cdef inline void release(Scratch* scratch) noexcept nogil:
    free(scratch.allocation)
