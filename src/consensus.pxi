# The steps of generalized Procrustes on whole shapes, centred once and kept on their side.

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from rows cimport dot, largest_magnitude, rescale
from scratch cimport CACHE_LINE, Scratch, release, reserve, take
from simd cimport f64_splat, f64_transpose, f64v, lane_sum, prefetch, round_up

from numpy import empty


cdef bint keep_as(
    const Shapes* shapes, const double* weights, const Dimensions* kind, f64v* kept
) noexcept nogil:
    cdef Py_ssize_t size = shapes.landmarks * shapes.dimensions, first
    cdef int count
    cdef Cloud cloud
    for first from 0 <= first < shapes.count by lane_count():
        cloud.points = kept + first // lane_count() * (size + 1)
        count = min(<Py_ssize_t>lane_count(), shapes.count - first)
        if not load_whole(&cloud, shapes, first, count, weights, NULL, kind):
            return False
        cloud.points[size] = f64_splat(1) / cloud.size
    return True


cdef void add_group(
    const f64v* points, int count, Py_ssize_t landmarks, const double* targets, bint scale,
    bint reflect, const Dimensions* kind, f64v* total,
) noexcept nogil:
    cdef int m = sizeof(Dimensions), lane, j, k
    cdef f64v inverse_size = points[landmarks * m], value
    cdef f64v factor = inverse_size if scale else f64_splat(1)
    cdef f64v[9] sums, cross, scaled
    cdef f64v[3] point
    cdef Turn turn
    cdef Py_ssize_t i
    # Half of the next group is fetched during each pass over this one.
    cdef size_t ahead = <size_t>(points + landmarks * m), pace = sizeof(f64v) // 2
    for j in range(m * m):
        sums[j] = f64_splat(0)
    for i in range(landmarks):
        for j in range(m):
            prefetch(ahead + (i * m + j) * pace)
            for k in range(m):
                sums[j * m + k] += points[i * m + j] * f64_splat(targets[i * m + k])
    for j in range(m * m):
        cross[j] = sums[j] * inverse_size
    best_turn(cross, kind, reflect, &turn)
    for lane in range(count, lane_count()):
        lane_of(&factor, lane)[0] = 0
    for j in range(m * m):
        scaled[j] = factor * turn.matrix[j]
    for i in range(landmarks):
        for j in range(m):
            point[j] = points[i * m + j]
        for k in range(m):
            prefetch(ahead + ((landmarks + i) * m + k) * pace)
            value = total[i * m + k]
            for j in range(m):
                value += point[j] * scaled[j * m + k]
            total[i * m + k] = value


cdef void add_lane_sums(
    const f64v* vectors, Py_ssize_t size, double factor, double* out
) noexcept nogil:
    """Transposing sums a square of lanes at once, which matters if there are few shapes."""
    cdef Py_ssize_t whole = size - size % lane_count(), i
    cdef f64v[8] square
    cdef int lane
    for i from 0 <= i < whole by lane_count():
        for lane in range(lane_count()):
            square[lane] = vectors[i + lane]
        f64_transpose(square)
        for lane in range(1, lane_count()):
            square[0] += square[lane]
        (<f64v*>(out + i))[0] += square[0] * f64_splat(factor)
    for i in range(whole, size):
        out[i] += lane_sum(vectors[i]) * factor


@cython.final
cdef class Centred:
    """Room for n shapes of p landmarks in m dimensions. Ranges of them start at multiples of 8."""

    cdef double[::1] store   # NumPy's, which asks for huge pages
    cdef f64v* groups        # for each, its points and then one over its size
    cdef Py_ssize_t n, p, m
    cdef const double[::1] weights
    cdef bint scale, reflect

    def __cinit__(
        self, Py_ssize_t n, Py_ssize_t p, Py_ssize_t m, const double[::1] weights, bint scale,
        bint reflect,
    ):
        self.store = empty(round_up(n, lane_count()) * (p * m + 1) + CACHE_LINE // 8)
        self.groups = <f64v*>((<size_t>&self.store[0] | (CACHE_LINE - 1)) + 1)
        self.n, self.p, self.m = n, p, m
        self.weights, self.scale, self.reflect = weights, scale, reflect

    cdef inline f64v* group(self, Py_ssize_t first) noexcept nogil:
        return self.groups + first // lane_count() * (self.p * self.m + 1)

    def keep(self, shapes, Py_ssize_t start):
        """Take in shapes. Return False if one has a missing landmark, or is unusable."""
        cdef Py_buffer view
        cdef Shapes given
        cdef bint whole
        describe_shapes(shapes, &view, &given)
        with nogil:
            if self.m == 2:
                whole = keep_as(&given, &self.weights[0], <Plane*>NULL, self.group(start))
            else:
                whole = keep_as(&given, &self.weights[0], <Volume*>NULL, self.group(start))
        PyBuffer_Release(&view)
        return whole

    def add_turned(
        self, const double[:, ::1] mean, Py_ssize_t start, Py_ssize_t stop, double[:, ::1] total
    ):
        """Add 1/n of each shape to `total`, turned onto `mean` and, with `scale`, of unit size."""
        cdef Py_ssize_t p = self.p, m = self.m, first, i, j
        cdef double share = 1.0 / self.n
        cdef bint scale = self.scale, reflect = self.reflect
        cdef const f64v* points
        cdef int count
        cdef Scratch scratch
        reserve(&scratch, p * m * (8 + sizeof(f64v)))
        cdef double* targets = <double*>take(&scratch, p * m * 8)
        cdef f64v* sums = <f64v*>take(&scratch, p * m * sizeof(f64v))
        with nogil:
            memset(sums, 0, p * m * sizeof(f64v))
            for j in range(m):
                for i in range(p):
                    targets[i * m + j] = self.weights[i] * mean[i, j]
            rescale(targets, 1 / sqrt(dot(targets, &mean[0, 0], p * m)), p * m)
            for first from start <= first < stop by lane_count():
                points, count = self.group(first), min(<Py_ssize_t>lane_count(), stop - first)
                if m == 2:
                    add_group(points, count, p, targets, scale, reflect, <Plane*>NULL, sums)
                else:
                    add_group(points, count, p, targets, scale, reflect, <Volume*>NULL, sums)
            add_lane_sums(sums, p * m, share, &total[0, 0])
        release(&scratch)


def relative_move(const double[:, ::1] new, const double[:, ::1] old):
    """Return the largest change in a coordinate, as a share of the largest new coordinate."""
    cdef Py_ssize_t size = new.shape[0] * new.shape[1], i
    cdef double move = 0
    for i in range(size):
        move = max(move, fabs((&new[0, 0])[i] - (&old[0, 0])[i]))
    return move / largest_magnitude(&new[0, 0], size)
