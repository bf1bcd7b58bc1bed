# Packing: rows of a matrix laid side by side in strips, the form that a tile loads as vectors.
#
# A strip holds STRIP_BYTES for each step along the columns: one word from each of its rows. A
# word is a float, or DOT_DEPTH integer codes. Rows and steps are padded with zeros.
#
# A few rows that already lie side by side are read as they are, one step after another. Their last
# strip then runs on into the next step, and the sums of those lanes mean nothing.

from libc.string cimport memcpy, memset

from matrix cimport Matrix, read, reads_by_row, transposed
from scratch cimport CACHE_LINE, aligned, odd_lines
from simd cimport (
    DOT_DEPTH, STRIP_BYTES, add_widened, ceil_div, clear, code_t, dot_add, f32_splat, f64_splat,
    f64_transpose, f64v, i32_splat, i32v, transpose_halves, lanes, round_up, vector,
)
from stored cimport working

cdef enum:
    STAGE_ITEMS = 2048     # values read at a time, to be rearranged in the first-level cache
    STAGE_ROWS = 256
    LONGEST_FLAT_STEP = 384

cdef struct Strips:
    char* data
    Py_ssize_t count
    Py_ssize_t steps
    Py_ssize_t stride      # bytes from one strip to the next
    Py_ssize_t step        # and from one step to the next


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
    cdef Py_ssize_t stride = odd_lines(steps * STRIP_BYTES)
    return Strips(NULL, ceil_div(rows, strip_rows(kind)), steps, stride, STRIP_BYTES)


cdef inline Strips flat_strips_for(
    const working* kind, Py_ssize_t rows, Py_ssize_t depth
) noexcept nogil:
    return Strips(
        NULL, ceil_div(rows, strip_rows(kind)), ceil_div(depth, word_items(kind)), STRIP_BYTES,
        rows * word_bytes(kind),
    )


cdef inline bint suits_flat_strips(const Matrix* matrix, const working* kind) noexcept nogil:
    if matrix.rows * word_bytes(kind) > LONGEST_FLAT_STEP:
        return False
    return matrix.column_stride == matrix.rows * matrix.row_stride or not reads_by_row(matrix)


cdef inline void interleave(
    const code_t* lines, Py_ssize_t pitch, Py_ssize_t count, code_t* words
) noexcept nogil:
    """Make `count` words, each of one code from every one of DOT_DEPTH lines."""
    cdef Py_ssize_t i
    cdef int item
    for i in range(count):
        for item in range(DOT_DEPTH):
            words[i * DOT_DEPTH + item] = lines[item * pitch + i]


cdef inline void pack_flat(
    const Matrix* matrix, Py_ssize_t column, Py_ssize_t depth, const working* kind, Strips* strips
) noexcept nogil:
    """Read `depth` columns. Codes need as much room again, in which they are staged."""
    cdef Matrix columns = transposed(matrix)
    cdef Py_ssize_t size = matrix.rows
    cdef working* stage = <working*>strips.data
    strips.steps = ceil_div(depth, word_items(kind))
    if working is code_t:
        stage = <working*>(strips.data + strips.steps * strips.step)
    read(&columns, column, depth, 0, size, stage, size)
    if working is code_t:
        memset(stage + depth * size, 0, (strips.steps * DOT_DEPTH - depth) * size * sizeof(code_t))
        interleave(stage, strips.steps * size, strips.steps * size, <code_t*>strips.data)


cdef inline void transpose_words(
    const char* lines, Py_ssize_t pitch, const working* kind, char* target
) noexcept nogil:
    """Turn one vector from each of as many lines into one vector for each of as many steps."""
    cdef f64v[8] even, odd
    cdef int count = sizeof(f64v) // 8, i
    if working is double:
        for i in range(count):
            even[i] = (<const f64v*>(lines + i * pitch))[0]
        f64_transpose(even)
        for i in range(count):
            (<f64v*>(target + i * STRIP_BYTES))[0] = even[i]
    else:
        for i in range(count):
            even[i] = (<const f64v*>(lines + 2 * i * pitch))[0]
            odd[i] = (<const f64v*>(lines + (2 * i + 1) * pitch))[0]
            transpose_halves(&even[i], &odd[i])
        f64_transpose(even)
        f64_transpose(odd)
        for i in range(count):
            (<f64v*>(target + 2 * i * STRIP_BYTES))[0] = even[i]
            (<f64v*>(target + (2 * i + 1) * STRIP_BYTES))[0] = odd[i]


cdef inline void make_strip(
    const working* lines, Py_ssize_t pitch, Py_ssize_t steps, char* target
) noexcept nogil:
    """Lay a strip's worth of lines, `pitch` bytes apart, side by side."""
    cdef int word = word_bytes(lines), side = sizeof(f64v) // word, i
    cdef Py_ssize_t step, at
    if steps < side:
        for step in range(steps):
            for i in range(strip_rows(lines)):
                at = i * pitch + step * word
                memcpy(target + step * STRIP_BYTES + i * word, <const char*>lines + at, word)
        return
    for step from 0 <= step < steps by side:
        at = min(step, steps - side)  # the last square overlaps the one before
        for i in range(STRIP_BYTES // sizeof(f64v)):
            transpose_words(
                <const char*>lines + i * side * pitch + at * word, pitch, lines,
                target + at * STRIP_BYTES + i * sizeof(f64v),
            )


cdef inline void pack_by_row(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t depth,
    working* stage, const Strips* strips,
) noexcept nogil:
    cdef int width = strip_rows(stage), items = word_items(stage), i
    cdef Py_ssize_t longest = STAGE_ITEMS // max(width, 8), done, count, pitch, band, first, filled
    cdef Py_ssize_t padded, strip
    cdef char* target
    for done from 0 <= done < depth by longest:
        count = min(longest, depth - done)
        pitch, target = round_up(count, items), strips.data + done // items * STRIP_BYTES
        band = STAGE_ITEMS // pitch // width * width
        for first from 0 <= first < rows by band:
            filled = min(band, rows - first)
            padded = round_up(filled, width)
            read(matrix, row + first, filled, column + done, count, stage, pitch)
            memset(stage + filled * pitch, 0, (padded - filled) * pitch * sizeof(working))
            for strip in range(filled if count < pitch else 0):
                for i in range(pitch - count):
                    stage[strip * pitch + count + i] = 0
            for strip in range(padded // width):
                make_strip(
                    stage + strip * width * pitch, pitch * sizeof(working), pitch // items,
                    target + (first // width + strip) * strips.stride,
                )


cdef inline void pack_by_column(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t depth,
    working* stage, const Strips* strips,
) noexcept nogil:
    cdef Matrix columns = transposed(matrix)
    cdef int width = strip_rows(stage), items = word_items(stage), i
    cdef int vectors = STRIP_BYTES // sizeof(i32v)
    cdef Py_ssize_t pitch = round_up(min(rows, <Py_ssize_t>STAGE_ROWS), width)
    cdef Py_ssize_t lines = max(8, STAGE_ITEMS // 4 // pitch // items * items)
    cdef Py_ssize_t done = 0, count, first, filled, strip, step
    cdef working[STAGE_ROWS * DOT_DEPTH + CACHE_LINE] room
    cdef working* words = <working*>aligned(room)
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
            for step in range(ceil_div(count, items)):
                source = stage + step * items * pitch
                if working is code_t:
                    interleave(source, pitch, round_up(filled, width), words)
                    source = words
                target = strips.data + first // width * strips.stride
                target += (done // items + step) * STRIP_BYTES
                for strip in range(ceil_div(filled, width)):
                    for i in range(vectors):
                        (<i32v*>(target + strip * strips.stride))[i] = (
                            (<const i32v*>source)[strip * vectors + i]
                        )
            first += filled
        done += count


cdef inline void pack(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t depth,
    const working* _kind, Strips* strips,
) noexcept nogil:
    """Pack a block of `rows` rows and `depth` columns, reading it in its own memory order."""
    cdef working[STAGE_ITEMS + CACHE_LINE] room
    cdef working* stage = <working*>aligned(room)
    strips.steps = ceil_div(depth, word_items(stage))
    if reads_by_row(matrix):
        pack_by_row(matrix, row, rows, column, depth, stage, strips)
    else:
        pack_by_column(matrix, row, rows, column, depth, stage, strips)


cdef inline void add_step(
    vector* total, const char* words, const double* weights, Py_ssize_t step
) noexcept nogil:
    cdef vector value = (<const vector*>words)[0]
    if vector is i32v:
        total[0] = dot_add(total[0], value, i32_splat(0x01010101 if DOT_DEPTH == 4 else 0x00010001))
    elif weights == NULL:
        total[0] += value
    elif vector is f64v:
        total[0] += value * f64_splat(weights[step])
    else:
        total[0] += value * f32_splat(<float>weights[step])


cdef inline void add_row_sums(
    const Strips* strips, const vector* kind, const double* weights, double* sums
) noexcept nogil:
    """`weights` is NULL, or has a factor for each step of floats."""
    cdef int per_strip = STRIP_BYTES // sizeof(vector), i
    cdef vector totals[4]  # several, so that each addition need not wait for the last
    cdef const char* source
    cdef Py_ssize_t v, step, pitch = strips.step, whole = strips.steps - strips.steps % 4
    for v in range(strips.count * per_strip):
        source = strips.data + v // per_strip * strips.stride + v % per_strip * sizeof(vector)
        for i in range(4):
            clear(&totals[i])
        for step in range(0, whole, 4):
            for i in range(4):
                add_step(&totals[i], source + (step + i) * pitch, weights, step + i)
        for step in range(whole, strips.steps):
            add_step(&totals[0], source + step * pitch, weights, step)
        totals[0] += totals[1] + totals[2] + totals[3]
        add_widened(sums + v * lanes(kind), totals[0])
