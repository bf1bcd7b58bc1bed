# A 2-D array of any real dtype and layout, and the one routine that reads it.
#
# Reading converts a block to the working type while it is in cache and, given a frame, centres
# and scales it: value = (stored - origin) * scale - offset, with one of each per feature. The
# offset holds the digits of the mean that the origin cannot, so centring is exact however far
# the data lies from zero.

from cpython.buffer cimport PyBUF_STRIDES, PyObject_GetBuffer
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from simd cimport broadcast, clear, code_t, f32v, f64v, lanes, prefetch, real, realv

cdef enum:
    GATHER_ITEMS = 1024
    LONGEST_SHORT_LINE = 31  # up to this, a loop made for long lines is mostly overhead
    SHORTEST_LINE = 8      # below this, walking the long axis beats walking the contiguous one
    PREFETCH_BYTES = 2048

cdef struct Matrix:
    const char* data
    Py_ssize_t rows, columns
    Py_ssize_t row_stride, column_stride
    char kind              # NumPy's: b, u, i or f
    int itemsize
    bint swapped, aligned
    const void* frame      # NULL, or origins, scales and offsets in the working type
    const double* roots    # NULL, or a factor for each sample: the square root of its weight
    bint features_are_rows

cdef struct Half:
    uint16_t bits

cdef struct Flag:
    uint8_t byte

ctypedef long double extended

ctypedef fused stored:
    Flag
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    uint64_t
    int64_t
    Half
    float
    double
    extended

ctypedef fused working:
    double
    float
    code_t


cdef inline int describe(object array, Py_buffer* view, Matrix* matrix) except -1:
    """Point `matrix` at a 2-D NumPy array. The caller releases `view`."""
    dtype = array.dtype
    matrix.kind = ord(dtype.kind)
    matrix.swapped = not dtype.isnative
    PyObject_GetBuffer(array, view, PyBUF_STRIDES)
    matrix.data, matrix.itemsize = <const char*>view.buf, view.itemsize
    matrix.rows, matrix.columns = view.shape[0], view.shape[1]
    matrix.row_stride, matrix.column_stride = view.strides[0], view.strides[1]
    matrix.aligned = (<size_t>view.buf | view.strides[0] | view.strides[1]) % view.itemsize == 0
    matrix.frame, matrix.roots, matrix.features_are_rows = NULL, NULL, False
    return 0


cdef inline Matrix plain(
    const double* data, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t pitch
) noexcept nogil:
    return Matrix(
        <const char*>data, rows, columns, pitch * 8, 8, ord("f"), 8, False, True, NULL, NULL,
        False,
    )


cdef inline Matrix transposed(const Matrix* matrix) noexcept nogil:
    cdef Matrix result = matrix[0]
    result.rows, result.columns = matrix.columns, matrix.rows
    result.row_stride, result.column_stride = matrix.column_stride, matrix.row_stride
    result.features_are_rows = not matrix.features_are_rows
    return result


cdef inline bint reads_by_row(const Matrix* matrix) noexcept nogil:
    """Whether it is faster to read along rows than down columns."""
    if min(matrix.rows, matrix.columns) < SHORTEST_LINE:
        return matrix.columns >= matrix.rows
    if matrix.row_stride == 0 or matrix.column_stride == 0:
        return matrix.row_stride == 0
    return llabs(matrix.column_stride) <= llabs(matrix.row_stride)


cdef inline bint is_plain(const Matrix* matrix, const real* _kind) noexcept nogil:
    """Whether the stored values are already what reading would give."""
    if matrix.frame != NULL or matrix.roots != NULL or matrix.swapped or not matrix.aligned:
        return False
    return matrix.kind == c"f" and matrix.itemsize == sizeof(real)


cdef inline float from_half(uint16_t half) noexcept nogil:
    cdef uint32_t bits = (half & 0x7fffu) << 13
    cdef float value
    memcpy(&value, &bits, 4)
    value *= <float>5.192296858534828e33  # 2**112, the difference of the exponent biases
    memcpy(&bits, &value, 4)
    bits |= (half & 0x8000u) << 16 | (0x7f800000u if half & 0x7c00u == 0x7c00u else 0u)
    memcpy(&value, &bits, 4)
    return value


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double shifted_integer(uint64_t bits, bint signed_, double origin) noexcept nogil:
    """Convert each half by placing it in a double's mantissa, which vectorises on any CPU."""
    cdef uint64_t two_to_52 = 0x4330000000000000ull
    cdef uint64_t two_to_84 = 0x4530000000000000ull | (0x80000000ull if signed_ else 0ull)
    cdef double low = from_bits(two_to_52 | bits & 0xffffffffull) - from_bits(two_to_52)
    cdef double high = from_bits(two_to_84 ^ bits >> 32) - from_bits(two_to_84)
    cdef double rounded = high + low
    return (rounded - origin) + ((high - rounded) + low)


cdef inline working shifted(stored value, working origin) noexcept nogil:
    """Return value - origin, keeping the digits of types that are wider than a double."""
    if stored is Flag:
        return <working>(value.byte != 0) - origin
    elif stored is Half:
        return <working>from_half(value.bits) - origin
    elif stored is int64_t or stored is uint64_t:
        return <working>shifted_integer(<uint64_t>value, stored is int64_t, origin)
    elif stored is extended:
        return <working>(value - origin)
    else:
        return <working>value - origin


cdef inline void convert(
    const Matrix* matrix, const stored* line, Py_ssize_t row, Py_ssize_t column, Py_ssize_t count,
    working* out,
) noexcept nogil:
    cdef const working* frame = <const working*>matrix.frame
    cdef working origin = 0, scale, offset
    cdef Py_ssize_t i, features
    if working is code_t or frame == NULL:
        if working is code_t:
            origin = 128 if matrix.kind == ord("u") else 0
        for i in range(count):
            out[i] = shifted(line[i], origin)
    elif matrix.features_are_rows:
        features = matrix.rows
        origin, scale, offset = frame[row], frame[features + row], frame[2 * features + row]
        for i in range(count):
            out[i] = shifted(line[i], origin) * scale - offset
    else:
        features = matrix.columns
        frame += column
        for i in range(count):
            out[i] = shifted(line[i], frame[i]) * frame[features + i] - frame[2 * features + i]


cdef inline void frame_short_lines(
    const Matrix* matrix, const realv* kind, const real* values, Py_ssize_t row, Py_ssize_t rows,
    Py_ssize_t column, Py_ssize_t columns, real* out, Py_ssize_t pitch,
) noexcept nogil:
    """Put converted lines, which lie end to end and fill a vector at least, in the frame."""
    cdef const real* frame = <const real*>matrix.frame
    cdef bint by_row = matrix.features_are_rows
    cdef Py_ssize_t features = matrix.rows if by_row else matrix.columns, i, j, at
    cdef realv origin, scale, offset, value
    clear(&origin)
    scale = offset = origin
    for j from 0 <= j < columns by lanes(kind):
        at = min(j, columns - lanes(kind))  # the last vector overlaps the one before
        if frame != NULL and not by_row:
            origin = (<const realv*>(frame + column + at))[0]
            scale = (<const realv*>(frame + features + column + at))[0]
            offset = (<const realv*>(frame + 2 * features + column + at))[0]
        for i in range(rows):
            value = (<const realv*>(values + i * columns + at))[0]
            if frame != NULL and by_row:
                broadcast(&origin, frame + row + i)
                broadcast(&scale, frame + features + row + i)
                broadcast(&offset, frame + 2 * features + row + i)
            if frame != NULL:
                value = (value - origin) * scale - offset
            (<realv*>(out + i * pitch + at))[0] = value


cdef inline bint converts_at_once(
    const Matrix* matrix, const stored* _kind, Py_ssize_t columns, const working* _out,
    Py_ssize_t pitch,
) noexcept nogil:
    """Whether short lines that lie end to end can be converted as one, and framed afterwards."""
    if columns > LONGEST_SHORT_LINE:
        return False
    if matrix.frame == NULL and pitch == columns:
        return True
    if working is code_t or stored is int64_t or stored is uint64_t or stored is extended:
        return False
    else:
        return columns * sizeof(working) >= sizeof(f64v)


cdef inline void convert_lines(
    const Matrix* source, const stored* lines, Py_ssize_t stride, Py_ssize_t row, Py_ssize_t rows,
    Py_ssize_t column, Py_ssize_t columns, working* out, Py_ssize_t pitch,
) noexcept nogil:
    """Convert lines that are `stride` bytes apart. Short ones total GATHER_ITEMS at most."""
    cdef Matrix matrix = source[0]  # a copy, which no store to `out` can be thought to change
    cdef Py_ssize_t size = columns * sizeof(stored), i, byte
    cdef working[GATHER_ITEMS] staged
    cdef working* values = &staged[0]
    if rows > 1 and stride == size and converts_at_once(source, lines, columns, out, pitch):
        matrix.frame = NULL
        if source.frame == NULL and pitch == columns:
            convert(&matrix, lines, 0, 0, rows * columns, out)
            return
        convert(&matrix, lines, 0, 0, rows * columns, values)
        if working is double:
            frame_short_lines(source, <f64v*>NULL, values, row, rows, column, columns, out, pitch)
        elif working is float:
            frame_short_lines(source, <f32v*>NULL, values, row, rows, column, columns, out, pitch)
        return
    # The hardware follows one long stream, but not a jump to the next short line.
    cdef Py_ssize_t ahead = (1 + PREFETCH_BYTES // size) * stride if stride != size else 0
    cdef const stored* line
    for i in range(rows):
        line = <const stored*>(<const char*>lines + i * stride)
        for byte in range(0, min(size, <Py_ssize_t>PREFETCH_BYTES) if ahead else 0, 64):
            prefetch(<size_t>line + ahead + byte)
        convert(&matrix, line, row + i, column, columns, out + i * pitch)


cdef inline void gather(
    const Matrix* matrix, const char* source, Py_ssize_t count, stored* line
) noexcept nogil:
    """Copy strided, unaligned or byte-swapped values to where they can be read as vectors."""
    cdef Py_ssize_t i, j, stride = matrix.column_stride
    cdef size_t byte
    if matrix.swapped:
        for i in range(count):
            for byte in range(sizeof(stored)):
                (<char*>&line[i])[sizeof(stored) - 1 - byte] = (source + i * stride)[byte]
        return
    for i in range(0, count - 3, 4):
        for j in range(4):
            memcpy(&line[i + j], source + (i + j) * stride, sizeof(stored))
    for i in range(count - count % 4, count):
        memcpy(&line[i], source + i * stride, sizeof(stored))


cdef inline void read_as(
    const Matrix* matrix, const stored* _kind, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column,
    Py_ssize_t columns, working* out, Py_ssize_t pitch,
) noexcept nogil:
    cdef stored[GATHER_ITEMS] gathered
    cdef bint direct = (
        matrix.aligned and not matrix.swapped and matrix.column_stride == sizeof(stored)
    )
    cdef Py_ssize_t piece = columns if direct else min(<Py_ssize_t>GATHER_ITEMS, columns)
    cdef Py_ssize_t band = rows, stride = matrix.row_stride, width, height, first, done, i
    cdef bint end_to_end = matrix.row_stride == piece * matrix.column_stride
    cdef const char* lines
    if rows > 1 and not (direct and columns > LONGEST_SHORT_LINE):
        band = GATHER_ITEMS // piece
    for first from 0 <= first < rows by band:
        height = min(band, rows - first)
        for done from 0 <= done < columns by piece:
            width = min(piece, columns - done)
            lines = matrix.data + (row + first) * matrix.row_stride
            lines += (column + done) * matrix.column_stride
            if not direct:
                for i in range(1 if end_to_end else height):
                    gather(
                        matrix, lines + i * matrix.row_stride,
                        width * (height if end_to_end else 1), &gathered[i * width],
                    )
                lines, stride = <const char*>&gathered[0], width * sizeof(stored)
            convert_lines(
                matrix, <const stored*>lines, stride, row + first, height, column + done, width,
                out + first * pitch + done, pitch,
            )


cdef inline void weigh(
    const Matrix* matrix, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t columns,
    working* block, Py_ssize_t pitch,
) noexcept nogil:
    """A sample of no weight becomes zeros, even if it overflowed in the frame."""
    cdef Py_ssize_t i, j
    cdef working root
    for i in range(rows):
        if matrix.features_are_rows:
            for j in range(columns):
                root = <working>matrix.roots[column + j]
                block[i * pitch + j] = block[i * pitch + j] * root if root else 0
        else:
            root = <working>matrix.roots[row + i]
            for j in range(columns):
                block[i * pitch + j] = block[i * pitch + j] * root if root else 0


cdef inline void read(
    const Matrix* m, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t columns,
    working* out, Py_ssize_t pitch,
) noexcept nogil:
    """Read a block, row by row. Codes come only from bytes, and float32 only from floats."""
    cdef bint signed_ = m.kind == ord("i")
    if rows == 0 or columns == 0:
        return
    if m.kind == ord("f"):
        if working is not code_t:
            if m.itemsize == 8:
                read_as(m, <double*>NULL, row, rows, column, columns, out, pitch)
            elif m.itemsize == 4:
                read_as(m, <float*>NULL, row, rows, column, columns, out, pitch)
            elif m.itemsize == 2:
                read_as(m, <Half*>NULL, row, rows, column, columns, out, pitch)
            elif working is double:
                read_as(m, <extended*>NULL, row, rows, column, columns, out, pitch)
    elif m.itemsize == 1:
        if working is not float:
            if m.kind == ord("b"):
                read_as(m, <Flag*>NULL, row, rows, column, columns, out, pitch)
            elif signed_:
                read_as(m, <int8_t*>NULL, row, rows, column, columns, out, pitch)
            else:
                read_as(m, <uint8_t*>NULL, row, rows, column, columns, out, pitch)
    elif working is double:
        if m.itemsize == 2 and signed_:
            read_as(m, <int16_t*>NULL, row, rows, column, columns, out, pitch)
        elif m.itemsize == 2:
            read_as(m, <uint16_t*>NULL, row, rows, column, columns, out, pitch)
        elif m.itemsize == 4 and signed_:
            read_as(m, <int32_t*>NULL, row, rows, column, columns, out, pitch)
        elif m.itemsize == 4:
            read_as(m, <uint32_t*>NULL, row, rows, column, columns, out, pitch)
        elif signed_:
            read_as(m, <int64_t*>NULL, row, rows, column, columns, out, pitch)
        else:
            read_as(m, <uint64_t*>NULL, row, rows, column, columns, out, pitch)
    if working is not code_t and m.roots != NULL:
        weigh(m, row, rows, column, columns, out, pitch)
