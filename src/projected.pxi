# (A Bᵀ)ᵀ(A Bᵀ) in a single pass over A, in float64.

from libc.string cimport memset

from lookahead cimport Lookahead
from matrix cimport Matrix, plain, transposed
from scratch cimport Scratch, release, reserve, take
from simd cimport TILE_ROWS, TILE_STRIPS, ceil_div, f64v, round_up
from strips cimport strip_rows

cdef enum:
    SCORE_ITEMS = 4096


cdef int add_projected_square(
    const Matrix* matrix, Range rows, const Matrix* vectors, double* out
) except -1 nogil:
    """Add to the upper triangle of `out`."""
    cdef Py_ssize_t count = vectors.rows, pitch = round_up(count, strip_rows(out)), row, some
    cdef Py_ssize_t height = min(
        max(SCORE_ITEMS // pitch, <Py_ssize_t>MOST_ROWS), rows.stop - rows.start
    )
    cdef Matrix by_row, by_vector
    cdef Block whole
    cdef Factor factor
    cdef Lookahead next_rows
    cdef Scratch packed, scratch
    make_factor(&factor, vectors, out, &packed)
    scratch.allocation = NULL
    try:
        reserve(&scratch, BLOCK_BYTES + round_up(height, TILE_ROWS) * pitch * 8)
        block = <double*>take(&scratch, BLOCK_BYTES)
        scores = <double*>take(&scratch, 0)
        for row from rows.start <= row < rows.stop by height:
            some = min(height, rows.stop - row)
            next_rows = rows_after(
                matrix, Range(row, row + some), rows.stop, ceil_div(
                    factor.strips.count, TILE_STRIPS
                )
            )
            memset(scores, 0, round_up(some, TILE_ROWS) * pitch * 8)
            accumulate(
                matrix, Range(row, row + some), Range(0, matrix.columns), &factor, block,
                <f64v*>NULL, scores, pitch, &next_rows, NULL,
            )
            by_row = plain(scores, some, count, pitch)
            by_vector = transposed(&by_row)
            whole = Block(Range(0, count), Range(0, count), Range(0, some))
            add_block(&by_vector, &whole, out, <f64v*>NULL, out, NULL)
    finally:
        release(&scratch)
        release(&packed)
    return 0
