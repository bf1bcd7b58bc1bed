# A group of shapes on their side, one to a vector lane: reading, centring and writing them.

from cpython.buffer cimport PyBUF_STRIDES, PyObject_GetBuffer

from simd cimport (
    f64_positive, f64_splat, f64_sqrt, f64_store_narrowed, f64_transpose, f64v, prefetch, real,
)
from stored cimport load as widen

cdef struct Plane:
    char size[2]

cdef struct Volume:
    char size[3]

ctypedef fused Dimensions:
    Plane
    Volume

# Whether weights and reference points are doubles that all lanes share, or vectors.
cdef struct Shared:
    char size[1]

cdef struct EachLane:
    char size[2]

ctypedef fused Sharing:
    Shared
    EachLane

cdef struct Shapes:      # native, aligned float32 or float64, in any layout
    const char* data
    Py_ssize_t count, landmarks, dimensions, itemsize
    Py_ssize_t[3] strides

cdef struct Cloud:
    f64v* points         # centred in place
    f64v[3] centre
    f64v size            # the weighted root sum of squares
    f64v[9] cross        # the weighted pointsᵀ targets, if it was centred with targets
    unsigned usable      # lanes whose points are finite, and apart


cdef inline int lane_count() noexcept nogil:
    return sizeof(f64v) // 8


cdef inline f64v entry(const double* values, Py_ssize_t i, const Sharing* _kind) noexcept nogil:
    if Sharing is Shared:
        return f64_splat(values[i])
    else:
        return (<const f64v*>values)[i]


cdef int describe_shapes(array, Py_buffer* view, Shapes* shapes) except -1:
    """Point `shapes` at a 3-D NumPy array. The caller releases `view`."""
    cdef int axis
    PyObject_GetBuffer(array, view, PyBUF_STRIDES)
    shapes.data, shapes.itemsize = <const char*>view.buf, view.itemsize
    shapes.count, shapes.landmarks, shapes.dimensions = view.shape[0], view.shape[1], view.shape[2]
    for axis in range(3):
        shapes.strides[axis] = view.strides[axis]
    return 0


cdef inline void load_as(
    const Shapes* shapes, Py_ssize_t first, int count, const Dimensions* _kind, const real* _type,
    f64v* out,
) noexcept nogil:
    cdef int m = sizeof(Dimensions), width = lane_count(), lane, j
    cdef Py_ssize_t p = shapes.landmarks, across = shapes.strides[1], within = shapes.strides[2]
    cdef Py_ssize_t done = 0, i, at
    cdef const char* rows[8]
    cdef f64v[8] square
    for lane in range(width):
        rows[lane] = shapes.data + (first + min(lane, count - 1)) * shapes.strides[0]
    if within == sizeof(real) and across == m * within:
        for i from 0 <= i <= p * m - width by width:
            for lane in range(width):
                widen(&square[lane], <const real*>rows[lane] + i, NULL)
            f64_transpose(square)
            for lane in range(width):
                out[i + lane] = square[lane]
        done = (p * m - p * m % width) // m
    elif shapes.strides[0] == sizeof(real) and count == width:
        for i in range(p):
            for j in range(m):
                prefetch(<size_t>rows[0] + i * across + j * within + 64)
                widen(&out[i * m + j], <const real*>(rows[0] + i * across + j * within), NULL)
        return
    for i in range(done, p):
        for j in range(m):
            at = i * across + j * within
            for lane in range(width):
                lane_of(&out[i * m + j], lane)[0] = (<const real*>(rows[lane] + at))[0]


cdef void load(
    const Shapes* shapes, Py_ssize_t first, int count, const Dimensions* kind, f64v* out
) noexcept nogil:
    """Put a shape in each lane. Lanes past `count` repeat the last one."""
    if shapes.itemsize == 8:
        load_as(shapes, first, count, kind, <double*>NULL, out)
    else:
        load_as(shapes, first, count, kind, <float*>NULL, out)


cdef inline void store_as(
    const f64v* source, Py_ssize_t size, int count, real* out
) noexcept nogil:
    """Write each of the first `count` lanes as a row of `size` floats."""
    cdef Py_ssize_t whole = size - size % lane_count() if count == lane_count() else 0, i
    cdef f64v[8] square
    cdef int lane
    for i from 0 <= i < whole by lane_count():
        for lane in range(lane_count()):
            square[lane] = source[i + lane]
        f64_transpose(square)
        for lane in range(lane_count()):
            if real is double:
                (<f64v*>(out + lane * size + i))[0] = square[lane]
            else:
                f64_store_narrowed(out + lane * size + i, square[lane])
    for lane in range(count):
        for i in range(whole, size):
            out[lane * size + i] = <real>lane_of(&source[i], lane)[0]


cdef inline void store(
    const f64v* source, Py_ssize_t size, Py_ssize_t first, int count, const Shapes* out
) noexcept nogil:
    if out.itemsize == 8:
        store_as(source, size, count, <double*>out.data + first * size)
    else:
        store_as(source, size, count, <float*>out.data + first * size)


cdef inline void centre_cloud(
    Cloud* cloud, const double* weights, const double* targets, Py_ssize_t landmarks,
    const Dimensions* _kind, const Sharing* sharing, size_t ahead, size_t pace,
) noexcept nogil:
    """Centre and measure a cloud, and meanwhile prefetch `pace` bytes for each coordinate.

    `targets` is NULL, or centred points to multiply it by.
    """
    cdef int m = sizeof(Dimensions), j, k
    cdef f64v* points = cloud.points
    cdef f64v[3] centre, rest, squares
    cdef f64v[9] cross
    cdef f64v mass = f64_splat(0), weight, value, weighted, raw = f64_splat(0)
    cdef f64v square = f64_splat(0), drift = f64_splat(0)
    cdef Py_ssize_t i
    for j in range(m):
        centre[j] = rest[j] = squares[j] = f64_splat(0)
    for j in range(m * m):
        cross[j] = f64_splat(0)
    if landmarks % 2:
        mass = entry(weights, 0, sharing)
        for j in range(m):
            centre[j] = mass * points[j]
    for i in range(landmarks % 2, landmarks, 2):  # in pairs, since each sum waits for the last
        weight, value = entry(weights, i, sharing), entry(weights, i + 1, sharing)
        mass += weight + value
        for j in range(m):
            centre[j] += weight * points[i * m + j] + value * points[i * m + m + j]
    mass = f64_splat(1) / mass
    for j in range(m):
        centre[j] *= mass
    for i in range(landmarks):
        weight = entry(weights, i, sharing)
        for j in range(m):
            prefetch(ahead + (i * m + j) * pace)
            value = points[i * m + j] - centre[j]
            points[i * m + j], weighted = value, weight * value
            rest[j] += weighted
            squares[j] += weighted * value
            for k in range(m if targets != NULL else 0):
                cross[j * m + k] += weighted * entry(targets, i * m + k, sharing)
    for j in range(m * m):
        cloud.cross[j] = cross[j]
    for j in range(m):
        raw += squares[j]
        # What rounding left of the mean is all the spread that coincident points have.
        square += squares[j] - rest[j] * rest[j] * mass
        rest[j] *= mass
        cloud.centre[j] = centre[j] + rest[j]
        drift += rest[j] * rest[j]
    if f64_positive(drift - f64_splat(1e-29) * raw * mass):  # far from the origin
        for i in range(landmarks):
            for j in range(m):
                points[i * m + j] -= rest[j]
    cloud.size = f64_sqrt(square)
    cloud.usable = f64_positive(square - f64_splat(1e-10) * raw - f64_splat(1e-300))
    cloud.usable &= f64_positive(f64_splat(1e300) - raw)


cdef inline bint load_whole(
    Cloud* cloud, const Shapes* shapes, Py_ssize_t first, int count, const double* weights,
    const double* targets, const Dimensions* kind,
) noexcept nogil:
    """Load and centre a group. Return whether it is usable as it is: a NaN shows in the sums."""
    load(shapes, first, count, kind, cloud.points)
    centre_cloud(
        cloud, weights, targets, shapes.landmarks, kind, <Shared*>NULL,
        <size_t>shapes.data + (first + count) * shapes.strides[0],
        count * shapes.strides[0] // (shapes.landmarks * shapes.dimensions),
    )
    return cloud.usable == (1u << lane_count()) - 1


cdef inline void best_turn(
    const f64v* cross, const Dimensions* _kind, bint reflect, Turn* turn
) noexcept nogil:
    if Dimensions is Plane:
        best_turn_2d(cross, reflect, turn)
    elif not turn_by_root(cross, turn):
        turn_by_jacobi(cross, reflect, turn)
