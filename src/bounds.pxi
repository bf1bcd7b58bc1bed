# The test and the bounds of the opening note, for one query and a panel of rows.

from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, uint32_t

from rows cimport dot, largest_magnitude
from simd cimport (
    DOT_BIAS, STRIP_BYTES, TILE_VECTORS, add_product, f32_max, f32_multiply_add, f32_splat, f32v,
    i32_to_f32, i32v, u32v,
)

cdef enum:
    ALPHA, BETA, GAMMA, TAU

cdef struct Probe:
    # One query, as the screen sees it.
    float[4] test        # α, β, γ, τ
    double limit         # that the test was worked out for
    double reach, inverse_reach  # about the distance of a row that passes
    Rounded rounded
    double scale         # the query's own, which undoes its scaling
    double shift, doubt  # for products: q·centre, to within the doubt

cdef struct Panel:
    const char* terms    # of the first strip
    Py_ssize_t stride
    const int32_t* products  # with one query


cdef inline void set_reach(Probe* probe, double reach) noexcept nogil:
    probe.reach = min(reach, probe.rounded.length + 1) + 1e-20
    probe.inverse_reach = 1 / probe.reach


cdef void aim(const Coding* coding, bint product, Probe* probe, double limit) noexcept nogil:
    """Work out the query's side of the test for a new limit."""
    cdef double slack = coding.margin, error = coding.error, reach, length
    cdef double[4] c
    cdef Rounded rounded = probe.rounded
    cdef int i
    c[GAMMA] = 2 * slack * rounded.length
    if product:
        c[ALPHA], c[BETA] = rounded.step, rounded.unrounded
        c[GAMMA] += rounded.loss + 2 * error * rounded.unrounded
        c[TAU] = limit + probe.shift + probe.doubt + error * fabs(limit)
        c[TAU] = c[TAU] / probe.scale * coding.grid.unit
    else:
        reach = sqrt(max(limit, 0) * (1 + 2 * error) + 1e-300) * coding.grid.unit
        if reach < 1.5:
            reach, length = reach + rounded.loss, rounded.length
        else:
            reach, length = reach + error * rounded.unrounded, rounded.unrounded
            c[GAMMA] += 2 * rounded.loss
        c[ALPHA], c[BETA] = 2 * rounded.step, 2 * reach
        set_reach(probe, reach)
        c[TAU] = reach * reach * (1 + 2 * error) - length * length * (1 - 2 * error)
    c[BETA] *= 1 + slack
    c[GAMMA] *= 1 + slack
    if c[TAU] < 1e33 and rounded.step:
        c[TAU] = max(c[TAU], -1e33)
        c[TAU] += slack * fabs(c[TAU]) + 1e-30
    else:
        c[ALPHA], c[BETA], c[GAMMA], c[TAU] = 0, 0, 0, 1e37
    for i in range(4):
        probe.test[i] = <float>c[i]
    probe.limit = limit


cdef void scale_query(
    const Coding* coding, const double* vector, Py_ssize_t size, Probe* probe, double* out
) noexcept nogil:
    """For products only the gallery can be centred, and a query is scaled on its own."""
    cdef double spread = 0, factor
    cdef Py_ssize_t i
    cdef int exponent
    frexp(max(largest_magnitude(vector, size), 1e-300), &exponent)
    probe.scale, factor = ldexp(1, exponent), ldexp(1, -exponent)
    for i in range(size):
        out[i] = vector[i] * factor
        spread += fabs(vector[i] * coding.grid.centre[i])
    probe.shift = dot(vector, coding.grid.centre, size)
    probe.doubt = 3 * coding.error * spread + 1e-300


cdef inline f32v term_at(Panel panel, int term, int v) noexcept nogil:
    cdef int per_strip = STRIP_BYTES // sizeof(f32v)
    cdef const char* strip = panel.terms + v // per_strip * panel.stride
    return (<const f32v*>strip)[term * per_strip + v % per_strip]


cdef inline f32v product_at(Panel panel, const Probe* probe, int v) noexcept nogil:
    """Return sₓ·I."""
    cdef uint32_t bias = probe.rounded.bias if DOT_BIAS else 0  # it and the product may wrap
    return i32_to_f32(<i32v>((<const u32v*>panel.products)[v] - bias)) * term_at(panel, STEP, v)


cdef inline Panel panel_at(
    const Coding* coding, size_t first, const int32_t* products
) noexcept nogil:
    cdef const char* terms = strip_at(coding, first) + coding.grid.steps * STRIP_BYTES
    return Panel(terms, coding.strip_bytes, products)


cdef inline f32v test_at(Panel panel, const Probe* probe, int v) noexcept nogil:
    """Evaluate the test for one vector of a panel's rows."""
    cdef f32v test = f32_splat(probe.test[TAU]) - term_at(panel, SQUARE, v)
    add_product(&test, f32_splat(probe.test[BETA]), term_at(panel, LOSS, v))
    add_product(&test, f32_splat(probe.test[GAMMA]), term_at(panel, LENGTH, v))
    add_product(&test, f32_splat(probe.test[ALPHA]), product_at(panel, probe, v))
    return test


cdef inline void estimate(
    Panel panel, const Probe* probe, double margin, bint product, float* keys, float* doubts
) noexcept nogil:
    """Estimate the keys of a panel's rows, in the screen's units, and bound their errors."""
    cdef const Rounded* query = &probe.rounded
    cdef f32v step = f32_splat(<float>-query.step), loss = f32_splat(<float>query.loss)
    cdef f32v length = f32_splat(<float>(query.unrounded if product else query.length))
    cdef f32v slack = f32_splat(<float>(2 * margin)), row_loss, row_length, longest, key, doubt
    cdef f32v reach = f32_splat(<float>probe.reach), inverse = f32_splat(<float>probe.inverse_reach)
    cdef int v
    for v in range(TILE_VECTORS):
        row_loss, row_length = term_at(panel, LOSS, v), term_at(panel, LENGTH, v)
        key = product_at(panel, probe, v) * step
        if product:
            doubt = slack * (length + loss) * (row_length + row_loss)
            doubt += length * row_loss + loss * row_length
        else:
            key += key + f32_multiply_add(length * length, row_length, row_length)
            row_loss += loss
            longest = row_length + length + row_loss
            doubt = slack * longest * longest
            add_product(&doubt, row_loss, f32_multiply_add(reach + row_loss, key + doubt, inverse))
        # Rows too long to screen have -3e37 here, and all others nearly 0 or more.
        (<f32v*>keys)[v], (<f32v*>doubts)[v] = key, f32_max(doubt, -term_at(panel, SQUARE, v))


cdef inline Span unscaled(
    const Coding* coding, const Probe* probe, double key, double doubt
) noexcept nogil:
    """Turn an estimate into bounds on the key itself."""
    if not key + doubt < 1e36:
        return Span(-INFINITY, INFINITY)
    key = key * coding.inverse_unit * probe.scale - probe.shift
    doubt = (doubt + 1e-30) * coding.inverse_unit * probe.scale + probe.doubt
    return Span(key - doubt, key + doubt)
