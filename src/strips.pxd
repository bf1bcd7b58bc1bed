# Packing: rows of a matrix laid side by side in strips, the form that a tile loads as vectors.
#
# A strip holds STRIP_BYTES for each step along the columns: one word from each of its rows. A
# word is a float, or DOT_DEPTH integer codes. Rows and steps are padded with zeros.

from libc.string cimport memcpy, memset

from matrix cimport Matrix, read, reads_by_row, transposed, working
from scratch cimport CACHE_LINE
from simd cimport (
    DOT_DEPTH, STRIP_BYTES, add_widened, broadcast, ceil_div, clear, code_t, dot_add,
    i32v, lanes, round_up, vector,
)

cdef enum:
    STAGE_ITEMS = 2048     # values read at a time, to be rearranged in the first-level cache
    STAGE_ROWS = 256

cdef struct Strips:
    char* data
    Py_ssize_t count
    Py_ssize_t steps
    Py_ssize_t stride      # bytes from one strip to the next


cdef inline int word_items(const working* _kind) noexcept nogil:
    return DOT_DEPTH if working is code_t else 1


cdef inline int word_bytes(const working* kind) noexcept nogil:
    return word_items(kind) * sizeof(working)


cdef inline int strip_rows(const working* kind) noexcept nogil:
    return STRIP_BYTES // word_bytes(kind)


cdef inline Strips strips_for(
    const working* kind, Py_ssize_t rows, Py_ssize_t depth
) noexcept nogil:
    """The geometry of a packed block, which needs count * stride bytes."""
    cdef Py_ssize_t steps = ceil_div(depth, word_items(kind))
    # An odd number of cache lines keeps neighbouring strips out of each other's cache sets.
    cdef Py_ssize_t stride = (ceil_div(steps * STRIP_BYTES, CACHE_LINE) | 1) * CACHE_LINE
    return Strips(NULL, ceil_div(rows, strip_rows(kind)), steps, stride)


cdef inline void pack_by_row(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t depth,
    working* stage, const Strips* strips,
) noexcept nogil:
    cdef int width = strip_rows(stage), items = word_items(stage), word = word_bytes(stage), i
    cdef Py_ssize_t pitch = STAGE_ITEMS // width, strip, done, count, filled, step
    cdef char* target
    for strip in range(ceil_div(rows, width)):
        filled = min(width, rows - strip * width)
        done = 0
        while done < depth:
            count = min(pitch, depth - done)
            if filled < width or count % items:
                for i in range(width):
                    memset(stage + i * pitch, 0, round_up(count, items) * sizeof(working))
            read(matrix, row + strip * width, filled, column + done, count, stage, pitch)
            target = strips.data + strip * strips.stride + done // items * STRIP_BYTES
            for step in range(ceil_div(count, items)):
                for i in range(width):
                    memcpy(
                        target + step * STRIP_BYTES + i * word, stage + i * pitch + step * items,
                        word,
                    )
            done += count


cdef inline void pack_by_column(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t depth,
    working* stage, const Strips* strips,
) noexcept nogil:
    cdef Matrix columns = transposed(matrix)
    cdef int width = strip_rows(stage), items = word_items(stage), i, item
    cdef Py_ssize_t pitch = round_up(min(rows, <Py_ssize_t>STAGE_ROWS), width)
    cdef Py_ssize_t lines = max(8, STAGE_ITEMS // 4 // pitch // items * items)
    cdef Py_ssize_t done = 0, count, first, filled, strip, step
    cdef working[STRIP_BYTES] words
    cdef const working* source
    cdef char* target
    while done < depth:
        count = min(lines, depth - done)
        first = 0
        while first < rows:
            filled = min(pitch, rows - first)
            if filled % width or count % items:
                memset(stage, 0, round_up(count, items) * pitch * sizeof(working))
            read(&columns, column + done, count, row + first, filled, stage, pitch)
            for strip in range(ceil_div(filled, width)):
                target = strips.data + (first // width + strip) * strips.stride
                target += done // items * STRIP_BYTES
                for step in range(ceil_div(count, items)):
                    source = stage + step * items * pitch + strip * width
                    if working is code_t:
                        for i in range(width):
                            for item in range(items):
                                words[i * items + item] = source[item * pitch + i]
                        source = words
                    for i in range(STRIP_BYTES // sizeof(i32v)):
                        (<i32v*>(target + step * STRIP_BYTES))[i] = (<const i32v*>source)[i]
            first += filled
        done += count


cdef inline void pack(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t depth,
    const working* _kind, Strips* strips,
) noexcept nogil:
    """Pack a block of `rows` rows and `depth` columns, reading it in its own memory order."""
    cdef working[STAGE_ITEMS] stage
    strips.steps = ceil_div(depth, word_items(&stage[0]))
    if reads_by_row(matrix):
        pack_by_row(matrix, row, rows, column, depth, &stage[0], strips)
    else:
        pack_by_column(matrix, row, rows, column, depth, &stage[0], strips)


cdef inline void add_row_sums(
    const Strips* strips, const vector* kind, double* sums
) noexcept nogil:
    cdef int per_strip = STRIP_BYTES // sizeof(vector), i
    cdef code_t[DOT_DEPTH] unit_word
    cdef vector ones
    cdef vector totals[4]  # several, so that each addition need not wait for the last
    cdef const vector* source
    cdef Py_ssize_t v, step
    if vector is i32v:
        for i in range(DOT_DEPTH):
            unit_word[i] = 1
        broadcast(&ones, unit_word)
    for v in range(strips.count * per_strip):
        source = <const vector*>(strips.data + v // per_strip * strips.stride) + v % per_strip
        for i in range(4):
            clear(&totals[i])
        for step in range(0, strips.steps, 4):
            for i in range(4):
                if step + i < strips.steps:
                    if vector is i32v:
                        totals[i] = dot_add(totals[i], source[(step + i) * per_strip], ones)
                    else:
                        totals[i] += source[(step + i) * per_strip]
        totals[0] += totals[1] + totals[2] + totals[3]
        add_widened(sums + v * lanes(kind), totals[0])
