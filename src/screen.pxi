# The screen of the opening note, fused with selection: no table of distances is ever written.

from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.string cimport memcpy, memset

from rows cimport dot, largest_magnitude
from simd cimport (
    DOT_BIAS, STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, add_product, broadcast, ceil_div,
    code_t, f32v, f64v, i32_splat, i32_to_f32, i32v, lanes, larger, positive_lanes, realv,
    round_up, separate_void, vector,
)
from strips cimport word_bytes, word_items
from tile cimport AllStrips, Tile, multiply_tile, tile_vectors

cdef enum:
    ALPHA, BETA, GAMMA, TAU

cdef struct Probe:
    # One query, as one screen sees it.
    double[4] doubles    # α, β, γ, τ
    float[4] floats
    double limit         # that they were worked out for
    Rounded rounded
    double length        # before rounding
    double scale, shift  # for products: q·x = (screened product) / scale + shift
    int bias
    Py_ssize_t updates   # of the true limit since. An old one is larger, so it is safe

cdef struct Screen:
    Probe* probes        # NULL until first used
    char* words
    Py_ssize_t pitch

cdef struct Panel:
    const char* terms    # of the first strip
    Py_ssize_t stride, first
    unsigned long long rows  # a bit for each row that is in range

cdef struct Queries:
    const Space* space
    Py_ssize_t count
    bint are_bytes
    double* vectors      # as they are ranked, padded
    Best* best
    double* row          # room for two padded vectors


cdef void aim(
    const Space* space, Probe* probe, double limit, const screened* kind
) noexcept nogil:
    """Work out the query's side of the test for a new limit."""
    cdef double slack = margin(space, kind), error = sum_error(space), reach, length
    cdef double* c = probe.doubles
    cdef Rounded rounded = probe.rounded
    cdef int i
    c[GAMMA] = 2 * slack * rounded.length
    if space.product:
        c[ALPHA], c[BETA] = rounded.step, probe.length
        c[GAMMA] += rounded.loss + 2 * error * probe.length
        c[TAU] = (limit + probe.shift + error * fabs(limit) + 1e-300) * probe.scale * space.unit
    else:
        reach = sqrt(max(limit, 0) * (1 + 2 * error) + 1e-300) * space.unit
        if reach < 1.5:
            reach, length = reach + rounded.loss, rounded.length
        else:
            reach, length = reach + error * probe.length, probe.length
            c[GAMMA] += 2 * rounded.loss
        c[ALPHA], c[BETA] = 2 * rounded.step, 2 * reach
        c[TAU] = reach * reach * (1 + 2 * error) - length * length * (1 - 2 * error)
    c[BETA] *= 1 + slack
    c[GAMMA] *= 1 + slack
    if c[TAU] < 1e33 and rounded.step:
        c[TAU] = max(c[TAU], -1e33)
        c[TAU] += slack * fabs(c[TAU]) + 1e-30
    else:
        c[ALPHA], c[BETA], c[GAMMA], c[TAU] = 0, 0, 0, 1e37
    for i in range(4):
        probe.floats[i] = <float>c[i]
    probe.limit, probe.updates = limit, 0


cdef void prepare(const Queries* queries, Screen* screen, const screened* kind) noexcept nogil:
    """Round the queries. Those that only fill the last tile pass nothing."""
    cdef const Space* space = queries.space
    cdef double* centred = queries.row
    cdef double whole_step, spread
    cdef const double* vector
    cdef screened* words
    cdef Probe* probe
    cdef Py_ssize_t q, i
    cdef int exponent
    for q in range(round_up(queries.count, TILE_ROWS)):
        probe, words = &screen.probes[q], <screened*>(screen.words + q * screen.pitch)
        memset(probe, 0, sizeof(Probe))
        if q >= queries.count:
            memset(words, 0, screen.pitch)
            probe.doubles[TAU] = probe.floats[TAU] = -1e38
            continue
        vector = queries.vectors + q * space.padded
        whole_step = space.unit if space.is_bytes and queries.are_bytes else 0
        if space.product:
            # Only the gallery can be centred. The query is scaled on its own.
            frexp(max(largest_magnitude(vector, space.padded), 1e-300), &exponent)
            probe.scale, whole_step, spread = ldexp(1, -exponent), 0, 0
            for i in range(space.padded):
                centred[i] = vector[i] * probe.scale
                spread += fabs(vector[i] * space.centre[i])
            probe.shift = dot(vector, space.centre, space.padded) + 3 * sum_error(space) * spread
        else:
            recentre(space, vector, centred)
        probe.length = sqrt(dot(centred, centred, space.padded))
        probe.rounded = round_vector(space, centred, whole_step, words)
        if screened is code_t and DOT_BIAS:
            for i in range(space.padded):
                probe.bias += words[i]
            probe.bias = <int>(<unsigned>probe.bias * DOT_BIAS)
        aim(space, probe, queries.best[q].limit, kind)
    memset(centred, 0, space.padded * 8)


cdef inline bint rank_row(const Queries* queries, Py_ssize_t q, Py_ssize_t row) noexcept nogil:
    """Offer a row at its exact key. Return whether that was within the limit."""
    cdef const Space* space = queries.space
    cdef const double* query = queries.vectors + q * space.padded
    cdef double key
    load_row(space, row, queries.row)
    if space.product:
        key = -exact_key(query, queries.row, space.padded, True)
    else:
        key = exact_key(query, queries.row, space.padded, False)
    if key > queries.best[q].limit:
        return False
    offer(&queries.best[q], key, row)
    return True


cdef inline int lowest_bit(unsigned long long bits) noexcept nogil:
    """The lowest bit alone is a power of two, whose exponent a double holds."""
    cdef double power = <double><long long>(bits & (0 - bits))
    cdef long long pattern
    memcpy(&pattern, &power, 8)
    return (pattern >> 52) - 1023


cdef inline void evaluate(
    const Panel* panel, const Probe* probe, const realv* products, realv* out
) noexcept nogil:
    """Evaluate the test for one query and each row of a panel. Rows pass where it is positive."""
    cdef int per_strip = STRIP_BYTES // sizeof(realv), v, i
    cdef const realv* terms
    cdef realv[4] c
    cdef realv product
    cdef i32v bias = i32_splat(probe.bias if DOT_BIAS else 0)
    for i in range(4):
        broadcast(&c[i], <void*>&probe.doubles[i] if realv is f64v else <void*>&probe.floats[i])
    for v in range(tile_vectors(<AllStrips*>NULL, products)):
        terms = <const realv*>(panel.terms + v // per_strip * panel.stride) + v % per_strip
        out[v] = c[TAU] - terms[SQUARE * per_strip]
        add_product(&out[v], c[BETA], terms[LOSS * per_strip])
        add_product(&out[v], c[GAMMA], terms[LENGTH * per_strip])
        if realv is f32v:  # the tile left integers
            product = i32_to_f32((<const i32v*>products)[v] - bias)
        else:
            product = products[v]
        add_product(&out[v], c[ALPHA], <realv>(product * terms[STEP * per_strip]))


cdef separate_void rank_survivors(
    const Queries* queries, Py_ssize_t q, Probe* probe, const screened* kind, const Panel* panel,
    const realv* products, Py_ssize_t* losers,
) noexcept nogil:
    """Rank the rows that pass, testing again as the limit tightens. Count those that lose."""
    cdef unsigned long long survivors, pending = panel.rows
    cdef realv[TILE_VECTORS] tests
    cdef int v
    while pending:
        evaluate(panel, probe, products, &tests[0])
        survivors = 0
        for v in range(tile_vectors(<AllStrips*>NULL, products)):
            survivors |= <unsigned long long>positive_lanes(tests[v]) << v * lanes(products)
        pending &= survivors
        # A limit of one row in many moves too little to be worth another test.
        while pending and (queries.best[q].limit == probe.limit or queries.best[q].size > 4):
            losers[0] += not rank_row(queries, q, panel.first + lowest_bit(pending))
            pending &= pending - 1
        if queries.best[q].limit != probe.limit:
            probe.updates += 1
            if probe.updates * 16 > queries.best[q].size or probe.limit == INFINITY:
                aim(queries.space, probe, queries.best[q].limit, kind)


cdef separate_void multiply_apart(const Tile* tile, vector* out) noexcept nogil:
    """Multiply a tile. Inlined among the tests, its sums would not stay in registers."""
    cdef vector sums[TILE_ROWS * TILE_VECTORS]
    cdef int row, v
    multiply_tile(tile, <AllStrips*>NULL, &sums[0])
    for row in range(TILE_ROWS):
        for v in range(tile_vectors(<AllStrips*>NULL, out)):
            out[row * TILE_VECTORS + v] = sums[row * TILE_VECTORS + v]


cdef Py_ssize_t screen_panel(
    const Queries* queries, const Screen* screen, const screened* kind, const realv* _lane_kind,
    const char* strips, size_t next_strips, Py_ssize_t first, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Offer every query a panel's rows, from start to stop. Return how many ranked ones lost."""
    cdef Py_ssize_t steps = ceil_div(queries.space.width, word_items(kind)), losers = 0, q
    cdef Py_ssize_t stride = strip_bytes(kind, queries.space.width)
    cdef Py_ssize_t groups = ceil_div(queries.count, TILE_ROWS), group
    cdef Panel panel = Panel(
        strips + steps * STRIP_BYTES, stride, first,
        (1ull << min(stop - first, 63)) - (1ull << max(start - first, 0)),
    )
    cdef Tile tile = Tile(
        NULL, screen.pitch, word_bytes(kind), strips, stride, steps, next_strips,
        ceil_div(TILE_STRIPS * stride, groups * steps),
    )
    cdef realv products[TILE_ROWS * TILE_VECTORS]
    cdef realv[TILE_VECTORS] tests
    cdef realv* own
    cdef int row, v
    for group in range(groups):
        tile.left = screen.words + group * TILE_ROWS * screen.pitch
        if realv is f64v:
            multiply_apart(&tile, &products[0])
        else:
            multiply_apart(&tile, <i32v*>&products[0])
        tile.ahead += tile.pace * steps
        for row in range(TILE_ROWS):
            q, own = group * TILE_ROWS + row, &products[row * TILE_VECTORS]
            evaluate(&panel, &screen.probes[q], own, &tests[0])
            for v in range(1, tile_vectors(<AllStrips*>NULL, own)):
                tests[0] = larger(tests[0], tests[v])
            if positive_lanes(tests[0]):
                rank_survivors(queries, q, &screen.probes[q], kind, &panel, own, &losers)
    return losers
