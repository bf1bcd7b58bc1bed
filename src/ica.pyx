"""One FastICA step over whitened samples: product, nonlinearity and sums, a block at a time.

Nothing the size of the data is written: the scores of a block live in the cache alone. For many
vectors, both products run on the shared tile, with the samples as its broadcast operand.
"""

from libc.string cimport memset

from lookahead cimport Lookahead, share_with
from rows cimport add_rows, dots
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, add_widened, broadcast, ceil_div, clear,
    f32_power_of_two, f32v, f64_power_of_two, f64v, lanes, larger, real, realv, round_up,
    separate_void,
)
from tile cimport (
    TILE_DEPTH, AllStrips, OneStrip, Tile, TwoStrips, Width, add_tile, multiply_tile, tile_vectors,
)

cdef enum:
    LOGCOSH, EXP, CUBE
    COLUMN_BLOCK = 512

# The samples come with zero rows up to a multiple of this, and one block more.
BLOCK_SAMPLES = TILE_DEPTH


cdef inline realv constant(const realv* _kind, double value) noexcept nogil:
    cdef realv result
    cdef float narrow = <float>value
    broadcast(&result, <void*>&value if realv is f64v else <void*>&narrow)
    return result


cdef inline realv exp_less_one(realv x, realv* exponential) noexcept nogil:
    """Return eˣ - 1 and set eˣ, each to a few units in the last place, for x in [-80, 80]."""
    cdef const realv* k = exponential
    cdef realv magic = constant(k, 6755399441055744.0 if realv is f64v else 12582912.0)
    cdef realv shifted = x * constant(k, 1.4426950408889634) + magic, whole = shifted - magic
    # ln 2 in two parts, the first so short that its product is exact.
    cdef realv r = x - whole * constant(k, 0.693359375) + whole * constant(k, 2.1219444005469057e-4)
    cdef double factorial = 6227020800.0 if realv is f64v else 5040.0
    cdef int order = 13 if realv is f64v else 7
    cdef realv square = r * r, power
    cdef realv odd = constant(k, 1 / factorial), even = constant(k, order / factorial)
    # Taylor's series of (eʳ - 1 - r) / r², as two shorter chains.
    for _ in range(5 if realv is f64v else 2):
        factorial /= order * (order - 1)
        order -= 2
        odd = odd * square + constant(k, 1 / factorial)
        even = even * square + constant(k, order / factorial)
    r = r + square * (even + r * odd)
    if realv is f64v:
        power = f64_power_of_two(shifted)
    else:
        power = f32_power_of_two(shifted)
    exponential[0] = power * r + power
    return power * r + (power - constant(k, 1))


cdef separate_void bend(
    realv* scores, Py_ssize_t count, Py_ssize_t stride, int function, double* slopes
) noexcept nogil:
    """Replace `count` vectors of scores u by g(u), and add each lane's sum of g'(u) to `slopes`."""
    cdef realv one = constant(scores, 1), least = constant(scores, -40), total, u, e
    cdef Py_ssize_t i
    clear(&total)
    for i in range(count):
        u = scores[i * stride]
        if function == LOGCOSH:
            # tanh u = (e²ᵘ - 1) / (e²ᵘ + 1), which is ±1 to the last digit beyond ±20.
            u = larger(<realv>(u * constant(scores, -2)), least)
            u = exp_less_one(larger(<realv>-u, least), &e)
            u = u / (e + one)
            total += one - u * u
        elif function == EXP:
            exp_less_one(
                larger(<realv>(u * u * constant(scores, -0.5)), constant(scores, -60)), &e
            )
            total += (one - u * u) * e
            u = u * e
        else:
            total += constant(scores, 3) * u * u
            u = u * u * u
        scores[i * stride] = u
    add_widened(slopes, total)


cdef inline void score_panel(
    Tile tile, const Width* width, Py_ssize_t count, Lookahead* plan, realv* scores
) noexcept nogil:
    """Write the scores of `count` samples against one panel of vectors, as strips."""
    cdef int per_strip = STRIP_BYTES // sizeof(realv), row, v
    cdef realv sums[TILE_ROWS * TILE_VECTORS]
    cdef Py_ssize_t first
    for first from 0 <= first < count by TILE_ROWS:
        share_with(plan, &tile)
        multiply_tile(&tile, width, &sums[0])
        for row in range(TILE_ROWS):
            for v in range(tile_vectors(width, scores)):
                scores[(v // per_strip * TILE_DEPTH + first + row) * per_strip + v % per_strip] = (
                    sums[row * TILE_VECTORS + v]
                )
        tile.left += TILE_ROWS * tile.left_row


cdef separate_void add_block(
    const real* block, Py_ssize_t count, Py_ssize_t size, const real* packed, Py_ssize_t strips,
    int function, realv* scores, double* totals,
) noexcept nogil:
    """Add a block's sums of x g(u)ᵀ to the first rows of `totals`, and of g'(u) to row -1."""
    cdef int per_strip = STRIP_BYTES // sizeof(realv), strip_items = STRIP_BYTES // sizeof(real), v
    cdef Py_ssize_t pitch = strips * strip_items, row_bytes = size * sizeof(real), strip = 0
    cdef Py_ssize_t width, row
    cdef Lookahead plan = Lookahead(
        <size_t>(block + count * size), 1, count * row_bytes, 0, 0,
        ceil_div(TILE_ROWS * sizeof(real), ceil_div(strips, TILE_STRIPS)),
    )
    cdef Tile tile
    while strip < strips:
        width = min(strips - strip, <Py_ssize_t>TILE_STRIPS)
        if TILE_STRIPS == 3 and strips - strip == 4:
            width = 2
        tile = Tile(
            <const char*>block, row_bytes, sizeof(real),
            <const char*>(packed + strip * size * strip_items), size * STRIP_BYTES, STRIP_BYTES,
            size, 0, 0,
        )
        if width == TILE_STRIPS:
            score_panel(tile, <AllStrips*>NULL, count, &plan, scores)
        elif width == 2:
            score_panel(tile, <TwoStrips*>NULL, count, &plan, scores)
        else:
            score_panel(tile, <OneStrip*>NULL, count, &plan, scores)
        for v in range(width * per_strip):
            bend(
                scores + v // per_strip * TILE_DEPTH * per_strip + v % per_strip, count, per_strip,
                function, totals - pitch + strip * strip_items + v * lanes(scores),
            )
        tile = Tile(
            NULL, sizeof(real), row_bytes, <const char*>scores, TILE_DEPTH * STRIP_BYTES,
            STRIP_BYTES, count, <size_t>block, 0,
        )
        for row from 0 <= row < size by TILE_ROWS:
            tile.left = <const char*>(block + row)
            add_tile(&tile, width, scores, totals + row * pitch + strip * strip_items, pitch)
        strip += width


def add_step(
    const real[:, ::1] samples, const double[:, ::1] vectors, int function, Py_ssize_t start,
    Py_ssize_t stop, double[:, ::1] out,
):
    """For each row w, add Σ x g(w·x) to its row of `out`, and Σ g'(w·x) to that row's last entry.

    The sums run over samples start to stop, where `start` is a multiple of BLOCK_SAMPLES.
    `function` is 0 for g = tanh u, 1 for u exp(-u²/2) and 2 for u³.
    """
    cdef Py_ssize_t size = samples.shape[1], count = vectors.shape[0], first, rows, i, j
    cdef int items = STRIP_BYTES // sizeof(real)
    cdef Py_ssize_t strips = ceil_div(count, items), pitch = strips * items
    cdef Py_ssize_t totals_bytes = (round_up(size, TILE_ROWS) + 1) * pitch * 8
    cdef Py_ssize_t packed_bytes = pitch * size * sizeof(real)
    cdef Scratch scratch
    if samples.shape[0] < round_up(stop, TILE_DEPTH) + TILE_ROWS:
        raise ValueError("the samples lack their padding")
    reserve(&scratch, totals_bytes + packed_bytes + TILE_STRIPS * TILE_DEPTH * STRIP_BYTES)
    cdef double* slopes = <double*>memset(take(&scratch, totals_bytes), 0, totals_bytes)
    cdef double* totals = slopes + pitch
    cdef real* packed = <real*>memset(take(&scratch, packed_bytes), 0, packed_bytes)
    cdef void* scores = take(&scratch, 0)
    cdef const real* block
    with nogil:
        for i in range(count):
            for j in range(size):
                packed[(i // items * size + j) * items + i % items] = <real>vectors[i, j]
        for first from start <= first < stop by TILE_DEPTH:
            block, rows = &samples[first, 0], min(<Py_ssize_t>TILE_DEPTH, stop - first)
            if real is double:
                add_block(block, rows, size, packed, strips, function, <f64v*>scores, totals)
            else:
                add_block(block, rows, size, packed, strips, function, <f32v*>scores, totals)
        for i in range(count):
            for j in range(size):
                out[i, j] += totals[j * pitch + i]
            out[i, size] += slopes[i]
    release(&scratch)


def add_step_by_column(
    const real[::1, :] samples, const double[:, ::1] vectors, int function, Py_ssize_t start,
    Py_ssize_t stop, double[:, ::1] out,
):
    """As `add_step`, for samples in Fortran order. They fill the lanes, as few vectors cannot."""
    cdef Py_ssize_t size = samples.shape[1], pitch = samples.shape[0], first, rows, filled, i, j
    cdef int width = sizeof(f64v) // 8 if real is double else sizeof(f32v) // 4
    cdef double[16] slopes
    cdef Scratch scratch
    reserve(&scratch, (COLUMN_BLOCK + 2 * size) * 8)
    cdef real* scores = <real*>take(&scratch, COLUMN_BLOCK * 8)
    cdef real* vector = <real*>take(&scratch, size * 8)
    cdef double* sums = <double*>take(&scratch, size * 8)
    with nogil:
        for first from start <= first < stop by COLUMN_BLOCK:
            rows = min(<Py_ssize_t>COLUMN_BLOCK, stop - first)
            filled = round_up(rows, width)
            for i in range(vectors.shape[0]):
                for j in range(size):
                    vector[j] = <real>vectors[i, j]
                memset(scores, 0, filled * sizeof(real))
                memset(slopes, 0, sizeof(slopes))
                add_rows(scores, <const real*>vector, &samples[first, 0], pitch, size, rows)
                if real is double:
                    bend(<f64v*>scores, filled // width, 1, function, slopes)
                else:
                    bend(<f32v*>scores, filled // width, 1, function, slopes)
                dots(<const real*>scores, &samples[first, 0], pitch, size, rows, sums)
                for j in range(size):
                    out[i, j] += sums[j]
                # Each zero past the end has added g'(0).
                slopes[0] -= 0 if function == CUBE else filled - rows
                for j in range(1, width):
                    slopes[0] += slopes[j]
                out[i, size] += slopes[0]
    release(&scratch)
