# Centring, scaling and moving a group of shapes onto their references.

from cpython.buffer cimport PyBuffer_Release
from libc.math cimport NAN, isinf, isnan
from libc.string cimport memcpy, memset

from matrix cimport Matrix, describe, read
from scratch cimport Scratch, release, reserve, take
from simd cimport (
    f64_positive, f64_splat, f64_sqrt, f64_store_narrowed, f64_transpose, f64v, lane_sum, prefetch,
    real,
)

cdef enum:
    SCALE, DISTANCE, SIZE, MIRROR_GAIN  # rows of the figures
    CLOUD_FIGURES = 4                   # a centre and a size

cdef struct Plane:
    char size[2]

cdef struct Volume:
    char size[3]

ctypedef fused Dimensions:
    Plane
    Volume

cdef struct Cloud:
    f64v* points         # centred in place
    f64v[3] centre
    f64v size            # the weighted root sum of squares
    unsigned usable      # lanes whose points are finite, and apart

cdef struct Job:
    Matrix shapes, references, aligned
    Py_ssize_t landmarks
    const double* weights
    bint scale, reflect
    double size_ratio
    double* rotations
    double* translations
    double* figures
    double* total
    f64v* kept           # NULL, or for each group its centred points, then their centre and size
    bint kept_is_ready


cdef inline int lane_count() noexcept nogil:
    return sizeof(f64v) // 8


cdef void load(
    const Matrix* matrix, Py_ssize_t first, int count, double* stage, f64v* out
) noexcept nogil:
    """Put a row in each lane. Lanes past `count` repeat the last row."""
    cdef Py_ssize_t size = matrix.columns, whole = size - size % lane_count(), i
    cdef f64v[8] square
    cdef int lane
    read(matrix, first, count, 0, size, stage, size)
    for lane in range(count, lane_count()):
        memcpy(stage + lane * size, stage + (count - 1) * size, size * 8)
    for i from 0 <= i < whole by lane_count():
        for lane in range(lane_count()):
            square[lane] = (<f64v*>(stage + lane * size + i))[0]
        f64_transpose(square)
        for lane in range(lane_count()):
            out[i + lane] = square[lane]
    for i in range(whole, size):
        for lane in range(lane_count()):
            lane_of(&out[i], lane)[0] = stage[lane * size + i]


cdef inline void centre_cloud(
    Cloud* cloud, const f64v* weights, Py_ssize_t landmarks, const Dimensions* _kind
) noexcept nogil:
    cdef int m = sizeof(Dimensions), j
    cdef f64v* points = cloud.points
    cdef f64v[3] centre, rest, squares
    cdef f64v mass = f64_splat(0), value, raw = f64_splat(0), square = f64_splat(0)
    cdef f64v drift = f64_splat(0)
    cdef Py_ssize_t i
    for j in range(m):
        centre[j] = rest[j] = squares[j] = f64_splat(0)
    for i in range(landmarks):
        mass += weights[i]
        for j in range(m):
            centre[j] += weights[i] * points[i * m + j]
    mass = f64_splat(1) / mass
    for j in range(m):
        centre[j] *= mass
    for i in range(landmarks):
        for j in range(m):
            value = points[i * m + j] - centre[j]
            points[i * m + j] = value
            rest[j] += weights[i] * value
            squares[j] += weights[i] * value * value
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


cdef void mask_missing(f64v* points, f64v* weights, Py_ssize_t landmarks, int m) noexcept nogil:
    """Give landmarks with a NaN no weight, and zeros for coordinates."""
    cdef Py_ssize_t i
    cdef int lane, j, missing
    for i in range(landmarks):
        for lane in range(lane_count()):
            missing = 0
            for j in range(m):
                missing |= isnan(lane_of(&points[i * m + j], lane)[0])
            for j in range(m if missing else 0):
                lane_of(&weights[i], lane)[0] = 0
                if not isinf(lane_of(&points[i * m + j], lane)[0]):  # which is still refused
                    lane_of(&points[i * m + j], lane)[0] = 0


cdef void blank_missing(
    const double* stage, f64v* points, Py_ssize_t landmarks, int m, double value
) noexcept nogil:
    """Set the landmarks that have a NaN in the rows of `stage` to `value`."""
    cdef Py_ssize_t i
    cdef int lane, j
    for lane in range(lane_count()):
        for i in range(landmarks * m):
            for j in range(m if isnan(stage[lane * landmarks * m + i]) else 0):
                lane_of(&points[i - i % m + j], lane)[0] = value


cdef inline void store_lanes(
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


cdef inline void fit_group(
    const Job* job, Py_ssize_t first, int count, const Cloud* shape, const Cloud* reference,
    const f64v* weights, const Dimensions* _kind, f64v* moved,
) noexcept nogil:
    """Move centred shapes onto centred references, and record the transforms."""
    cdef int m = sizeof(Dimensions), j, k
    cdef const f64v* points = shape.points
    cdef const f64v* targets = reference.points
    cdef f64v[9] cross, scaled
    cdef f64v[3] point, errors, shift, centre
    cdef f64v[4] figures
    cdef f64v value, sizes = shape.size * reference.size, scale = f64_splat(1)
    cdef Turn turn
    cdef Py_ssize_t i, pace = lane_count() * job.shapes.row_stride // job.landmarks
    cdef size_t ahead = <size_t>job.shapes.data + (first + count) * job.shapes.row_stride
    if job.kept_is_ready:
        ahead, pace = <size_t>(points + job.landmarks * m + CLOUD_FIGURES), m * sizeof(f64v)
    for j in range(m * m):
        cross[j] = f64_splat(0)
    for i in range(job.landmarks):
        for j in range(m):
            prefetch(ahead + i * pace + j * pace // m)
            value = weights[i] * points[i * m + j]
            for k in range(m):
                cross[j * m + k] += value * targets[i * m + k]
    value = f64_splat(1) / sizes
    for j in range(m * m):
        cross[j] *= value
    if Dimensions is Plane:
        best_turn_2d(cross, job.reflect, &turn)
    else:
        best_turn_3d(cross, job.reflect, &turn)
    if job.scale:
        scale = reference.size / shape.size
        scale *= f64_splat(job.size_ratio) if job.size_ratio else turn.fit
    for k in range(m):
        shift[k] = centre[k] = reference.centre[k]
        errors[k] = f64_splat(0)
        for j in range(m):
            scaled[j * m + k] = scale * turn.matrix[j * m + k]
            shift[k] -= shape.centre[j] * scaled[j * m + k]
    for i in range(job.landmarks):
        for j in range(m):
            point[j] = points[i * m + j]
        for k in range(m):
            value = point[0] * scaled[k]
            for j in range(1, m):
                value += point[j] * scaled[j * m + k]
            moved[i * m + k] = value + centre[k]
            if job.figures != NULL:
                value -= targets[i * m + k]
                errors[k] += weights[i] * value * value
    for k in range(1, m):
        errors[0] += errors[k]
    if job.figures != NULL:
        figures[SCALE], figures[DISTANCE], figures[SIZE] = scale, f64_sqrt(errors[0]), shape.size
        figures[MIRROR_GAIN] = f64_splat(2) * scale * sizes * turn.mirror
        for j in range(4):
            memcpy(job.figures + j * job.aligned.rows + first, &figures[j], count * 8)
        store_lanes(turn.matrix, m * m, count, job.rotations + first * m * m)
        store_lanes(shift, m, count, job.translations + first * m)


cdef Py_ssize_t run(const Job* job, const Dimensions* kind) except -2 nogil:
    cdef int m = sizeof(Dimensions), width = lane_count(), missing = 0, count, lane
    cdef Py_ssize_t p = job.landmarks, size = p * m, first, i, refused = -1
    cdef Py_ssize_t cloud_bytes = size * sizeof(f64v)
    cdef bint paired = job.references.rows > 1, reference_is_ready = False
    cdef unsigned everyone = (1u << width) - 1
    cdef Cloud shape, reference
    cdef Scratch scratch
    reserve(&scratch, 4 * cloud_bytes + p * sizeof(f64v))
    cdef double* stage = <double*>take(&scratch, cloud_bytes)
    cdef f64v* weights = <f64v*>take(&scratch, p * sizeof(f64v))
    cdef f64v* moved = <f64v*>take(&scratch, cloud_bytes)
    shape.points = moved
    reference.points = <f64v*>take(&scratch, cloud_bytes)
    cdef f64v* total = <f64v*>take(&scratch, cloud_bytes)
    if job.total != NULL:
        memset(total, 0, cloud_bytes)
    for first from 0 <= first < job.shapes.rows by width:
        count = min(<Py_ssize_t>width, job.shapes.rows - first)
        if job.kept != NULL:
            shape.points = job.kept + first // width * (size + CLOUD_FIGURES)
        # A NaN shows in the sums. Only then is the group read again, to look for each.
        for missing in range(2):
            if missing or not reference_is_ready:
                for i in range(p):
                    weights[i] = f64_splat(job.weights[i] if job.weights != NULL else 1)
                load(
                    &job.references, first * paired, count if paired else 1, stage, reference.points
                )
            if not job.kept_is_ready:
                load(&job.shapes, first, count, stage, shape.points)
            if missing:
                mask_missing(reference.points, weights, p, m)
                mask_missing(shape.points, weights, p, m)
            if missing or not reference_is_ready:
                centre_cloud(&reference, weights, p, kind)
            if job.kept_is_ready:
                memcpy(shape.centre, shape.points + size, 3 * sizeof(f64v))
                shape.size, shape.usable = shape.points[size + 3], everyone
            else:
                centre_cloud(&shape, weights, p, kind)
            if job.kept != NULL:
                memcpy(shape.points + size, shape.centre, 3 * sizeof(f64v))
                shape.points[size + 3] = shape.size
            reference_is_ready = not (paired or missing)
            if shape.usable & reference.usable == everyone:
                break
        else:
            lane = 0
            while (shape.usable & reference.usable) >> lane & 1:
                lane += 1
            refused = first + lane
            break
        fit_group(job, first, count, &shape, &reference, weights, kind, moved)
        if job.total != NULL:
            if missing:
                blank_missing(stage, moved, p, m, 0)
            for lane in range(count, width):
                for i in range(size):
                    lane_of(&moved[i], lane)[0] = 0
            for i in range(size):
                total[i] += moved[i]
        else:
            if missing:
                blank_missing(stage, moved, p, m, NAN)
            if job.aligned.itemsize == 8:
                store_lanes(moved, size, count, <double*>job.aligned.data + first * size)
            else:
                store_lanes(moved, size, count, <float*>job.aligned.data + first * size)
    for i in range(size if job.total != NULL else 0):
        job.total[i] += lane_sum(total[i])
    release(&scratch)
    return refused


def superimpose(
    shapes, references, int dimensions, const double[::1] weights, bint scale, bint reflect,
    double size_ratio, double[:, ::1] kept, bint kept_is_ready, aligned,
    double[:, ::1] rotations=None, double[:, ::1] translations=None, double[:, ::1] figures=None,
    Py_ssize_t offset=0,
):
    """Fit each row of `shapes` to its row of `references`, or to the only one.

    Rows are flattened shapes. With `scale`, a `size_ratio` of 0 asks for least squares, and any
    other for that multiple of the reference's size. Results go to the rows from `offset` of
    C-contiguous outputs; `figures` has rows of scale, distance, size and mirror gain.
    Without `figures`, `aligned` is one float64 row, and the fitted shapes are added to it.

    `kept`, for whole shapes that will be fitted again, holds them centred and on their side. It
    has a row of 4 more than theirs for each, up to a multiple of 8, as `offset` must be.

    Return the first row that cannot be fitted, or -1.
    """
    cdef Py_buffer shapes_view, references_view, aligned_view
    cdef Job job
    cdef Py_ssize_t refused
    memset(&job, 0, sizeof(job))
    memset(&shapes_view, 0, sizeof(Py_buffer))
    references_view = aligned_view = shapes_view
    try:
        describe(shapes, &shapes_view, &job.shapes)
        describe(references, &references_view, &job.references)
        describe(aligned, &aligned_view, &job.aligned)
        job.landmarks, job.size_ratio = job.shapes.columns // dimensions, size_ratio
        job.scale, job.reflect = scale, reflect
        if weights is not None:
            job.weights = &weights[0]
        if kept is not None:
            job.kept, job.kept_is_ready = <f64v*>&kept[offset, 0], kept_is_ready
        if figures is None:
            job.total = <double*>job.aligned.data
        else:
            job.aligned.data += offset * job.aligned.row_stride
            job.rotations, job.translations = &rotations[offset, 0], &translations[offset, 0]
            job.figures = &figures[0, offset]
        with nogil:
            if dimensions == 2:
                refused = run(&job, <Plane*>NULL)
            else:
                refused = run(&job, <Volume*>NULL)
    finally:
        PyBuffer_Release(&shapes_view)
        PyBuffer_Release(&references_view)
        PyBuffer_Release(&aligned_view)
    return refused
