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
from libc.string cimport memcpy, memset

from scratch cimport CACHE_LINE, aligned
from simd cimport broadcast, code_t, f32v, f64v, lanes, prefetch, real, realv, u64v
from stored cimport Flag, Half, extended, has_spilled, load, shifted, stored, working

cdef enum:
    GATHER_ITEMS = 1024
    LONGEST_SHORT_LINE = 31  # up to this, a loop made for long lines is mostly overhead
    SHORTEST_LINE = 8      # below this, walking the long axis beats walking the contiguous one
    PREFETCH_BYTES = 2048
    BAND = 8               # lines that share each load of the frame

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
        return (
            matrix.columns >= matrix.rows
            or matrix.row_stride == matrix.columns * matrix.column_stride  # read as one line
        )
    if matrix.row_stride == 0 or matrix.column_stride == 0:
        return matrix.row_stride == 0
    return llabs(matrix.column_stride) <= llabs(matrix.row_stride)


cdef inline bint is_plain(const Matrix* matrix, const real* _kind) noexcept nogil:
    """Whether the stored values are already what reading would give."""
    if matrix.frame != NULL or matrix.roots != NULL or matrix.swapped or not matrix.aligned:
        return False
    return matrix.kind == c"f" and matrix.itemsize == sizeof(real)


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


cdef inline void convert_run(
    const stored* values, Py_ssize_t stride, Py_ssize_t count, const realv* frame, real* out,
    Py_ssize_t pitch, u64v* spill,
) noexcept nogil:
    """Convert vectors that share an origin, scale and offset, and lie `stride` bytes apart."""
    cdef realv origin = frame[0], scale = frame[1], offset = frame[2], value
    for _ in range(count):
        load(&value, values, spill)
        (<realv*>out)[0] = (value - origin) * scale - offset
        values = <const stored*>(<const char*>values + stride)
        out += pitch


cdef inline void frame_for(
    const Matrix* matrix, Py_ssize_t row, const real* kind, realv* frame
) noexcept nogil:
    """Give every lane the frame of a row, or one that changes nothing."""
    cdef real entry
    cdef int part
    for part in range(3):
        entry = part == 1
        if matrix.frame != NULL:
            entry = (<const real*>matrix.frame)[part * matrix.rows + row]
        broadcast(&frame[part], &entry)


cdef inline void convert_folded(
    const Matrix* matrix, const realv* kind, const stored* values, Py_ssize_t column,
    Py_ssize_t columns, Py_ssize_t count, real* out, u64v* spill,
) noexcept nogil:
    """Convert short lines as one, whose frame repeats after `columns` vectors."""
    cdef real wrapped[3][LONGEST_SHORT_LINE + 16]
    cdef realv[3] frame
    cdef int width = lanes(kind), part
    cdef Py_ssize_t at = 0, j
    for j in range(columns + width):
        for part in range(3):
            wrapped[part][j] = (<const real*>matrix.frame)[part * matrix.columns + column + at]
        at = at + 1 if at + 1 < columns else 0
    at = 0
    for j in range(columns):
        for part in range(3):
            frame[part] = (<realv*>&wrapped[part][at])[0]
        convert_run(
            values + j * width, columns * width * sizeof(stored), count, frame, out + j * width,
            columns * width, spill,
        )
        at += width
        while at >= columns:
            at -= columns


cdef inline void fetch_ahead(const char* line, Py_ssize_t size, Py_ssize_t ahead) noexcept nogil:
    cdef Py_ssize_t byte
    for byte in range(0, min(size, <Py_ssize_t>PREFETCH_BYTES) if ahead else 0, 64):
        prefetch(<size_t>line + ahead + byte)


cdef inline Py_ssize_t convert_vectors(
    const Matrix* source, const realv* kind, const stored* lines, Py_ssize_t stride, Py_ssize_t row,
    Py_ssize_t rows, Py_ssize_t column, Py_ssize_t columns, real* out, Py_ssize_t pitch,
    Py_ssize_t ahead,
) noexcept nogil:
    """Convert lines a vector at a time, and return how many of them that could be done for."""
    cdef Matrix matrix = source[0]  # a copy, which no store to `out` can be thought to change
    cdef real* by_column = NULL if matrix.features_are_rows else <real*>matrix.frame
    cdef Py_ssize_t size = columns * sizeof(stored), done = 0, band, at, i, j
    cdef int width = lanes(kind), part
    cdef realv[3] frame
    cdef const stored* line
    cdef u64v spill
    memset(&spill, 0, sizeof(spill))
    if by_column != NULL and columns <= LONGEST_SHORT_LINE and stride == size and pitch == columns:
        if rows >= 4 * width:
            convert_folded(&matrix, kind, lines, column, columns, rows // width, out, &spill)
            done = rows - rows % width
    while done < rows and columns >= width:
        line = <const stored*>(<const char*>lines + done * stride)
        band = min(rows - done, BAND) if by_column != NULL else 1
        for i in range(band):
            fetch_ahead(<const char*>line + i * stride, size, ahead)
        if by_column != NULL:
            for j from 0 <= j < columns by width:
                at = min(j, columns - width)  # the last vector overlaps the one before
                for part in range(3):
                    frame[part] = (<realv*>&by_column[part * matrix.columns + column + at])[0]
                convert_run(line + at, stride, band, frame, out + done * pitch + at, pitch, &spill)
        else:
            at = columns - width
            frame_for(&matrix, row + done, out, frame)
            convert_run(
                line, width * sizeof(stored), (columns - 1) // width, frame, out + done * pitch,
                width, &spill,
            )
            convert_run(line + at, 0, 1, frame, out + done * pitch + at, 0, &spill)
        done += band
    return 0 if stored is int64_t and has_spilled(spill) else done


cdef inline void convert_lines(
    const Matrix* source, const stored* lines, Py_ssize_t stride, Py_ssize_t row, Py_ssize_t rows,
    Py_ssize_t column, Py_ssize_t columns, working* out, Py_ssize_t pitch,
) noexcept nogil:
    """Convert lines that are `stride` bytes apart."""
    cdef Matrix matrix = source[0]
    cdef Py_ssize_t size = columns * sizeof(stored), done = 0, i
    # The hardware follows one long stream, but not a jump to the next short line.
    cdef Py_ssize_t ahead = (BAND + PREFETCH_BYTES // size) * stride if stride != size else 0
    if matrix.frame == NULL and stride == size and pitch == columns:
        rows, columns = 1, rows * columns
    if stored is not uint64_t and stored is not extended:  # these are wider than a double
        if working is double:
            done = convert_vectors(
                source, <f64v*>NULL, lines, stride, row, rows, column, columns, out, pitch, ahead
            )
        elif working is float:
            done = convert_vectors(
                source, <f32v*>NULL, lines, stride, row, rows, column, columns, out, pitch, ahead
            )
    for i in range(done, rows):
        fetch_ahead(<const char*>lines + i * stride, size, ahead)
        convert(
            &matrix, <const stored*>(<const char*>lines + i * stride), row + i, column, columns,
            out + i * pitch,
        )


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
    cdef stored[GATHER_ITEMS + CACHE_LINE] room
    cdef stored* gathered = <stored*>aligned(room)
    cdef bint direct = (
        matrix.aligned and not matrix.swapped and matrix.column_stride == sizeof(stored)
    )
    cdef Py_ssize_t piece = columns if direct else min(<Py_ssize_t>GATHER_ITEMS, columns)
    cdef Py_ssize_t band = rows, stride = matrix.row_stride, width, height, first, done, i
    cdef bint end_to_end = matrix.row_stride == piece * matrix.column_stride
    cdef const char* lines
    if rows > 1 and not direct:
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
                lines, stride = <const char*>gathered, width * sizeof(stored)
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
    cdef const double* roots = matrix.roots
    cdef working root, value
    for i in range(rows):
        if matrix.features_are_rows:
            for j in range(columns):
                root = <working>roots[column + j]
                value = block[i * pitch + j] * root
                block[i * pitch + j] = value if root else 0
        elif <working>roots[row + i]:
            root = <working>roots[row + i]
            for j in range(columns):
                block[i * pitch + j] *= root
        else:
            memset(block + i * pitch, 0, columns * sizeof(working))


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
