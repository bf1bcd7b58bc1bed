# Moving groups of shapes onto their references.

from cpython.buffer cimport PyBuffer_Release
from libc.math cimport NAN, isinf, isnan
from libc.string cimport memset

from scratch cimport CACHE_LINE, Scratch, release, reserve, take
from simd cimport f64_splat, f64_sqrt, f64v, prefetch

cdef enum:
    SCALE, DISTANCE, SIZE, MIRROR_GAIN  # rows of the figures

cdef struct Job:
    Shapes shapes, references, aligned, rotations, translations
    const double* weights
    bint scale, reflect
    double size_ratio
    Py_ssize_t offset    # of the first shape in the outputs
    double* figures


cdef void mask_missing(
    f64v* points, f64v* weights, f64v* blanks, Py_ssize_t landmarks, int m
) noexcept nogil:
    """Give landmarks with a NaN no weight, zeros for coordinates, and NaN in `blanks`, not 0."""
    cdef Py_ssize_t i
    cdef int lane, j, missing
    for i in range(landmarks):
        for lane in range(lane_count()):
            missing = 0
            for j in range(m):
                missing |= isnan(lane_of(&points[i * m + j], lane)[0])
            lane_of(&blanks[i], lane)[0] = NAN if missing else 0
            for j in range(m if missing else 0):
                lane_of(&weights[i], lane)[0] = 0
                if not isinf(lane_of(&points[i * m + j], lane)[0]):  # which is still refused
                    lane_of(&points[i * m + j], lane)[0] = 0


cdef void fit_group(
    const Job* job, Py_ssize_t first, int count, Cloud* shape, const Cloud* reference,
    const double* targets, const double* weights, const Dimensions* kind, const Sharing* sharing,
) noexcept nogil:
    """Move centred shapes onto the references' centred `targets`, and record the transforms."""
    cdef int m = sizeof(Dimensions), j, k
    cdef f64v* points = shape.points
    cdef f64v[9] cross, scaled
    cdef f64v[3] point, shift, centre
    cdef f64v[4] figures
    cdef f64v value, sizes = shape.size * reference.size, scale = f64_splat(1)
    cdef f64v error = f64_splat(0), square = error
    cdef Turn turn
    cdef Py_ssize_t landmarks = job.shapes.landmarks, i
    first += job.offset
    cdef size_t ahead = <size_t>job.aligned.data + first * job.aligned.strides[0]
    cdef size_t pace = count * m * job.aligned.itemsize
    value = f64_splat(1) / sizes
    for j in range(m * m):
        cross[j] = shape.cross[j] * value
    best_turn(cross, kind, job.reflect, &turn)
    if job.scale:
        scale = reference.size / shape.size
        scale *= f64_splat(job.size_ratio) if job.size_ratio else turn.fit
    for k in range(m):
        shift[k] = centre[k] = reference.centre[k]
        for j in range(m):
            scaled[j * m + k] = scale * turn.matrix[j * m + k]
            shift[k] -= shape.centre[j] * scaled[j * m + k]
    for i in range(landmarks):
        prefetch(ahead + i * pace)
        if pace > CACHE_LINE:
            prefetch(ahead + i * pace + CACHE_LINE)
        for j in range(m):
            point[j] = points[i * m + j]
        for k in range(m):
            value = point[0] * scaled[k]
            for j in range(1, m):
                value += point[j] * scaled[j * m + k]
            points[i * m + k] = value + centre[k]
            value -= entry(targets, i * m + k, sharing)
            square = square + value * value if k else value * value
        error += entry(weights, i, sharing) * square
    figures[SCALE], figures[DISTANCE], figures[SIZE] = scale, f64_sqrt(error), shape.size
    figures[MIRROR_GAIN] = f64_splat(2) * scale * sizes * turn.mirror
    for j in range(4):
        for k in range(count):
            job.figures[j * job.aligned.count + first + k] = lane_of(&figures[j], k)[0]
    store(turn.matrix, m * m, first, count, &job.rotations)
    store(shift, m, first, count, &job.translations)


cdef Py_ssize_t run(const Job* job, const Dimensions* kind) except -2 nogil:
    cdef int m = sizeof(Dimensions), width = lane_count(), count, lane = 0, j
    cdef Py_ssize_t p = job.shapes.landmarks, size = p * m, first, i, refused = -1
    cdef bint paired = job.references.count > 1, shared, missing
    cdef unsigned usable
    cdef Cloud shape, reference, common
    cdef Scratch scratch
    reserve(&scratch, 2 * (size + p) * sizeof(f64v) + size * 8)
    shape.points = <f64v*>take(&scratch, size * sizeof(f64v))
    reference.points = common.points = <f64v*>take(&scratch, size * sizeof(f64v))
    cdef double* targets = <double*>take(&scratch, size * 8)
    cdef f64v* weights = <f64v*>take(&scratch, p * sizeof(f64v))
    cdef f64v* blanks = <f64v*>take(&scratch, p * sizeof(f64v))
    shared = not paired and load_whole(&common, &job.references, 0, 1, job.weights, NULL, kind)
    for i in range(size if shared else 0):
        targets[i] = lane_of(&common.points[i], 0)[0]
    for first from 0 <= first < job.shapes.count by width:
        count = min(<Py_ssize_t>width, job.shapes.count - first)
        if shared and load_whole(&shape, &job.shapes, first, count, job.weights, targets, kind):
            fit_group(job, first, count, &shape, &common, targets, job.weights, kind, <Shared*>NULL)
        else:
            # Only if the sums show a NaN is the group read again, to look for each.
            for missing in range(not paired, 2):
                for i in range(p):
                    weights[i] = f64_splat(job.weights[i])
                load(
                    &job.references, first * paired, count if paired else 1, kind, reference.points
                )
                load(&job.shapes, first, count, kind, shape.points)
                if missing:
                    mask_missing(reference.points, weights, blanks, p, m)
                    mask_missing(shape.points, weights, blanks, p, m)
                centre_cloud(&reference, <double*>weights, NULL, p, kind, <EachLane*>NULL, 0, 0)
                centre_cloud(
                    &shape, <double*>weights, <double*>reference.points, p, kind, <EachLane*>NULL,
                    0, 0,
                )
                usable = shape.usable & reference.usable
                if usable == (1u << width) - 1:
                    break
            else:
                while usable >> lane & 1:
                    lane += 1
                refused = first + lane
                break
            fit_group(
                job, first, count, &shape, &reference, <double*>reference.points, <double*>weights,
                kind, <EachLane*>NULL,
            )
            for i in range(p if missing else 0):
                for j in range(m):
                    shape.points[i * m + j] += blanks[i]
        store(shape.points, size, job.offset + first, count, &job.aligned)
    release(&scratch)
    return refused


def superimpose(
    shapes, references, const double[::1] weights, bint scale, bint reflect, double size_ratio,
    aligned, rotations, translations, double[:, ::1] figures, Py_ssize_t offset,
):
    """Fit each of `shapes` to its own of `references`, or to the only one.

    With `scale`, a `size_ratio` of 0 asks for least squares, and any other for that multiple of
    the reference's size. Results go to the places from `offset` of C-contiguous outputs; `figures`
    has rows of scale, distance, size and mirror gain.

    Return the first shape that cannot be fitted, or -1.
    """
    cdef Py_buffer[5] views
    cdef Job job
    cdef Py_ssize_t refused
    cdef int i
    memset(views, 0, sizeof(views))
    try:
        describe_shapes(shapes, &views[0], &job.shapes)
        describe_shapes(references, &views[1], &job.references)
        describe_shapes(aligned, &views[2], &job.aligned)
        describe_shapes(rotations, &views[3], &job.rotations)
        describe_shapes(translations, &views[4], &job.translations)
        job.weights, job.figures, job.offset = &weights[0], &figures[0, 0], offset
        job.scale, job.reflect, job.size_ratio = scale, reflect, size_ratio
        with nogil:
            if job.shapes.dimensions == 2:
                refused = run(&job, <Plane*>NULL)
            else:
                refused = run(&job, <Volume*>NULL)
    finally:
        for i in range(5):
            PyBuffer_Release(&views[i])
    return refused
