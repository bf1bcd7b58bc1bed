# The orthogonal R that maximises trace(Rᵀ H), for a cross-product matrix H of norm at most 1.
#
# Matrices are row-major, a vector to an entry. `fit` gets the maximum. `mirror` gets how much a
# mirror image would add to it, which is 0 once mirroring is allowed.

from libc.math cimport fabs, sqrt

from simd cimport f64_max, f64_positive, f64_splat, f64_sqrt, f64_times_sign, f64v

cdef enum:
    MOST_SWEEPS = 12

# A mirror image has to win by more than rounding error, or flat shapes would flip at random.
cdef double LEAST_MIRROR_GAIN = 1e-14
# The closed form's error is rounding over the square of this.
cdef double LEAST_SLOPE = 0.1

cdef struct Turn:
    f64v[9] matrix
    f64v fit, mirror


cdef inline double* lane_of(const f64v* vector, int lane) noexcept nogil:
    return <double*>vector + lane


cdef inline void best_turn_2d(const f64v* h, bint reflect, Turn* turn) noexcept nogil:
    cdef f64v c = h[0] + h[3], s = h[1] - h[2], mirror_c = h[0] - h[3], mirror_s = h[1] + h[2]
    cdef f64v proper = f64_sqrt(c * c + s * s)
    cdef f64v mirrored = f64_sqrt(mirror_c * mirror_c + mirror_s * mirror_s)
    cdef f64v hand = f64_splat(1)
    cdef int lane
    turn.fit, turn.mirror = proper, f64_max(mirrored - proper, f64_splat(0))
    cdef unsigned mirrors = f64_positive(turn.mirror) if reflect else 0
    cdef unsigned undecided = f64_positive(f64_splat(1e-140) - proper)
    for lane in range(<int>sizeof(f64v) // 8 if mirrors | undecided else 0):
        if reflect and lane_of(&turn.mirror, lane)[0] > LEAST_MIRROR_GAIN:
            lane_of(&c, lane)[0] = lane_of(&mirror_c, lane)[0]
            lane_of(&s, lane)[0] = lane_of(&mirror_s, lane)[0]
            lane_of(&hand, lane)[0], lane_of(&turn.mirror, lane)[0] = -1, 0
            lane_of(&turn.fit, lane)[0] = lane_of(&mirrored, lane)[0]
        elif undecided >> lane & 1:  # every angle is as good as any other
            lane_of(&c, lane)[0], lane_of(&s, lane)[0] = 1, 0
    proper = f64_splat(1) / (f64_sqrt(c * c + s * s) if mirrors | undecided else proper)
    c, s = c * proper, s * proper
    turn.matrix[0], turn.matrix[1], turn.matrix[2], turn.matrix[3] = c, s, -hand * s, hand * c


cdef inline unsigned rotate_pair(f64v* a, f64v* v, int i, int j) noexcept nogil:
    """Turn two columns of A and V to make A's orthogonal. Return the lanes that were far off."""
    cdef f64v first = a[i] * a[i] + a[3 + i] * a[3 + i] + a[6 + i] * a[6 + i]
    cdef f64v second = a[j] * a[j] + a[3 + j] * a[3 + j] + a[6 + j] * a[6 + j]
    cdef f64v across = a[i] * a[j] + a[3 + i] * a[3 + j] + a[6 + i] * a[6 + j]
    cdef f64v gap = (second - first) * f64_splat(0.5), kept
    cdef f64v radius = f64_sqrt(gap * gap + across * across + f64_splat(1e-300))
    cdef f64v c = f64_times_sign(gap, gap) + radius
    cdef f64v scale = f64_splat(1) / f64_sqrt(c * c + across * across)
    cdef f64v s = f64_times_sign(across, gap) * scale
    cdef int row
    c *= scale
    for row in range(0, 9, 3):
        kept = a[row + i]
        a[row + i], a[row + j] = c * kept - s * a[row + j], s * kept + c * a[row + j]
        kept = v[row + i]
        v[row + i], v[row + j] = c * kept - s * v[row + j], s * kept + c * v[row + j]
    return f64_positive(across * across - f64_splat(1e-26) * first * second - f64_splat(1e-100))


cdef inline double dot3(const double* a, const double* b) noexcept nogil:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


cdef inline void unit_across(const double* axis, double* vector) noexcept nogil:
    """Make `vector` a unit vector at right angles to the unit `axis`: any, if need be."""
    cdef double along = dot3(axis, vector), before = dot3(vector, vector), length
    cdef int k, least = 0
    for k in range(3):
        vector[k] -= along * axis[k]
    length = dot3(vector, vector)
    if length <= max(1e-200, before / 4):
        for k in range(1, 3):
            if fabs(axis[k]) < fabs(axis[least]):
                least = k
        for k in range(3):
            vector[k] = (k == least) - axis[least] * axis[k]
        length = dot3(vector, vector)
    length = 1 / sqrt(length)
    for k in range(3):
        vector[k] *= length


cdef inline void finish_lane(
    const f64v* a, const f64v* v, int lane, bint reflect, Turn* turn
) noexcept nogil:
    """Form U Vᵀ from A = U Σ. The weakest column of U is a cross product, so it always exists."""
    cdef double[3][3] u
    cdef double[3] squares, weakest
    cdef int i, j, k, small = 0, large, middle
    cdef double scale, least
    for j in range(3):
        for k in range(3):
            u[j][k] = lane_of(&a[3 * k + j], lane)[0]
        squares[j] = dot3(u[j], u[j])
        small = j if squares[j] < squares[small] else small
    i, j = (small + 1) % 3, (small + 2) % 3
    large = i if squares[i] > squares[j] else j
    middle = i + j - large
    if squares[large] < 1e-200:  # every rotation is as good as any other
        for k in range(9):
            lane_of(&turn.matrix[k], lane)[0] = k % 4 == 0
        lane_of(&turn.fit, lane)[0] = lane_of(&turn.mirror, lane)[0] = 0
        return
    scale = 1 / sqrt(squares[large])
    for k in range(3):
        u[large][k] *= scale
        weakest[k] = u[small][k]
    unit_across(u[large], u[middle])
    for k in range(3):
        u[small][k] = u[i][(k + 1) % 3] * u[j][(k + 2) % 3] - u[i][(k + 2) % 3] * u[j][(k + 1) % 3]
    least = dot3(u[small], weakest)
    if reflect and -2 * least > LEAST_MIRROR_GAIN:
        least = -least
        for k in range(3):
            u[small][k] = -u[small][k]
    lane_of(&turn.fit, lane)[0] = max(0, squares[large] * scale + sqrt(squares[middle]) + least)
    lane_of(&turn.mirror, lane)[0] = max(0, -2 * least)
    for i in range(3):
        for j in range(3):
            lane_of(&turn.matrix[3 * i + j], lane)[0] = (
                u[0][i] * lane_of(&v[3 * j], lane)[0]
                + u[1][i] * lane_of(&v[3 * j + 1], lane)[0]
                + u[2][i] * lane_of(&v[3 * j + 2], lane)[0]
            )


cdef void turn_by_jacobi(const f64v* h, bint reflect, Turn* turn) noexcept nogil:
    """One-sided Jacobi: H V = U Σ. It never forms HᵀH, so a thin shape keeps its digits."""
    cdef f64v[9] a, v
    cdef int k
    cdef unsigned unsettled
    for k in range(9):
        a[k], v[k] = h[k], f64_splat(k % 4 == 0)
    for _ in range(MOST_SWEEPS):
        unsettled = rotate_pair(a, v, 0, 1)
        unsettled |= rotate_pair(a, v, 0, 2)
        unsettled |= rotate_pair(a, v, 1, 2)
        if not unsettled:
            break
    for k in range(<int>sizeof(f64v) // 8):
        finish_lane(a, v, k, reflect, turn)


cdef inline bint turn_by_root(const f64v* h, Turn* turn) noexcept nogil:
    """Markley's closed form (1993), from the sum of the singular values, a root of a quartic.

    It is several times quicker than an SVD, but declines if any shape is thin or mirrored.
    """
    cdef f64v[9] cofactors, gram
    cdef f64v norm = f64_splat(0), minors = f64_splat(0), determinant, root, pairs, slope, step
    cdef int i, j, below, beside
    for i in range(3):
        for j in range(3):
            below, beside = (i + 1) % 3 * 3, (i + 2) % 3 * 3
            cofactors[3 * i + j] = (
                h[below + (j + 1) % 3] * h[beside + (j + 2) % 3]
                - h[below + (j + 2) % 3] * h[beside + (j + 1) % 3]
            )
            gram[3 * i + j] = h[i] * h[j] + h[3 + i] * h[3 + j] + h[6 + i] * h[6 + j]
    for i in range(3):
        norm += gram[4 * i]
        minors += cofactors[i] * cofactors[i] + (
            cofactors[3 + i] * cofactors[3 + i] + cofactors[6 + i] * cofactors[6 + i]
        )
    determinant = h[0] * cofactors[0] + h[1] * cofactors[1] + h[2] * cofactors[2]
    if f64_positive(-determinant) | f64_positive(f64_splat(1e-30) - norm):
        return False
    # Newton's steps fall from this upper bound to the root, and the slope falls with them.
    root, step = f64_sqrt(norm + f64_sqrt(f64_splat(12) * minors)), f64_splat(1)
    while True:
        pairs = (root * root - norm) * f64_splat(0.5)
        slope = pairs * root - determinant  # the product of the sums of two singular values
        if f64_positive(f64_splat(LEAST_SLOPE) * norm * root - slope):
            return False
        if not f64_positive(step - f64_splat(1e-9) * root):
            break
        step = ((pairs * pairs - minors) * f64_splat(0.5) - root * determinant) / slope
        root -= step
    slope = f64_splat(1) / slope
    for i in range(3):
        for j in range(3):
            turn.matrix[3 * i + j] = slope * (
                (pairs + norm) * h[3 * i + j] + root * cofactors[3 * i + j]
                - (h[3 * i] * gram[j] + h[3 * i + 1] * gram[3 + j] + h[3 * i + 2] * gram[6 + j])
            )
    turn.fit, turn.mirror = root, f64_splat(0)
    return True
