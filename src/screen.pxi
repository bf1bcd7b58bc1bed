# The screen of the opening note, fused with selection: no table of distances is ever written.

from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from rows cimport dot, largest_magnitude
from simd cimport (
    DOT_BIAS, STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, add_product, broadcast, ceil_div,
    code_t, f32_splat, f32v, f64_splat, f64v, i32_splat, i32_to_f32, i32v, lane, lanes, larger,
    positive_lanes, realv, round_up, separate_void, vector,
)
from strips cimport strip_rows, word_bytes, word_items
from tile cimport AllStrips, Tile, multiply_tile, tile_vectors

cdef enum:
    ALPHA, BETA, GAMMA, TAU

cdef struct Probe:
    # One query, as one screen sees it.
    double[4] doubles    # α, β, γ, τ
    float[4] floats
    double limit         # that they were worked out for
    double reach, inverse_reach  # about the distance of a row that passes
    Rounded rounded
    double scale         # the query's own, which undoes its scaling
    double shift, doubt  # for products: q·centre, to within the doubt
    int bias

cdef struct Screen:
    Probe* probes        # NULL until first used
    char* words
    Py_ssize_t pitch

cdef struct Panel:
    const char* terms    # of the first strip
    Py_ssize_t stride, first
    uint64_t rows        # a bit for each row that is in range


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
        c[ALPHA], c[BETA] = rounded.step, rounded.unrounded
        c[GAMMA] += rounded.loss + 2 * error * rounded.unrounded
        c[TAU] = limit + probe.shift + probe.doubt + error * fabs(limit)
        c[TAU] = c[TAU] / probe.scale * space.unit
    else:
        reach = sqrt(max(limit, 0) * (1 + 2 * error) + 1e-300) * space.unit
        if reach < 1.5:
            reach, length = reach + rounded.loss, rounded.length
        else:
            reach, length = reach + error * rounded.unrounded, rounded.unrounded
            c[GAMMA] += 2 * rounded.loss
        c[ALPHA], c[BETA] = 2 * rounded.step, 2 * reach
        probe.reach = min(reach, length + 1) + 1e-20
        probe.inverse_reach = 1 / probe.reach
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
    probe.limit = limit


cdef void scale_query(
    const Space* space, const double* vector, Probe* probe, double* out
) noexcept nogil:
    """For products only the gallery can be centred, and a query is scaled on its own."""
    cdef double spread = 0, factor
    cdef Py_ssize_t i
    cdef int exponent
    frexp(max(largest_magnitude(vector, space.padded), 1e-300), &exponent)
    probe.scale, factor = ldexp(1, exponent), ldexp(1, -exponent)
    for i in range(space.padded):
        out[i] = vector[i] * factor
        spread += fabs(vector[i] * space.centre[i])
    probe.shift = dot(vector, space.centre, space.padded)
    probe.doubt = 3 * sum_error(space) * spread + 1e-300


cdef void prepare(const Queries* queries, Screen* screen, const screened* kind) noexcept nogil:
    """Round the queries. Zeros fill the last tile."""
    cdef const Space* space = queries.space
    cdef bint is_whole = space.is_bytes and queries.are_bytes and not space.product
    cdef Py_ssize_t size = space.padded, first, q, i
    cdef Py_ssize_t fillers = round_up(queries.count, TILE_ROWS) - queries.count
    cdef Rounded[MOST_LANES] rounded
    cdef const double* vectors
    cdef Probe* probe
    cdef int count
    memset(screen.probes, 0, queries.count * sizeof(Probe))
    memset(screen.words + queries.count * screen.pitch, 0, fillers * screen.pitch)
    for first from 0 <= first < queries.count by group_rows():
        count, vectors = min(group_rows(), queries.count - first), queries.vectors + first * size
        for q in range(count):
            probe = &screen.probes[first + q]
            probe.scale, probe.doubt = space.inverse_unit, 1e-300
            if space.product:
                scale_query(space, vectors + q * size, probe, queries.group + q * size)
        if space.product:
            vectors = queries.group
        round_group(
            space, vectors, count, not space.product, space.unit if is_whole else 0, kind,
            queries.columns, rounded,
        )
        copy_words(
            space, queries.columns, count, kind, screen.words + first * screen.pitch, screen.pitch,
            word_bytes(kind),
        )
        for q in range(first, first + count):
            probe = &screen.probes[q]
            probe.rounded = rounded[q - first]
            if screened is code_t and DOT_BIAS:
                for i in range(round_up(space.width, word_items(kind))):
                    probe.bias += (<code_t*>(screen.words + q * screen.pitch))[i]
                probe.bias = <int>(<unsigned>probe.bias * DOT_BIAS)
            aim(space, probe, queries.best[q].limit, kind)


cdef inline realv product_at(const Probe* probe, const realv* products, int v) noexcept nogil:
    if realv is f32v:  # the tile left integers
        return i32_to_f32((<const i32v*>products)[v] - i32_splat(probe.bias if DOT_BIAS else 0))
    else:
        return products[v]


cdef inline void evaluate(
    const Panel* panel, const Probe* probe, const realv* products, realv* out
) noexcept nogil:
    """Evaluate the test for one query and each row of a panel. Rows pass where it is positive."""
    cdef int per_strip = STRIP_BYTES // sizeof(realv), v, i
    cdef const realv* terms
    cdef realv[4] c
    cdef realv product
    for i in range(4):
        broadcast(&c[i], <void*>&probe.doubles[i] if realv is f64v else <void*>&probe.floats[i])
    for v in range(tile_vectors(<AllStrips*>NULL, products)):
        terms = <const realv*>(panel.terms + v // per_strip * panel.stride) + v % per_strip
        out[v] = c[TAU] - terms[SQUARE * per_strip]
        add_product(&out[v], c[BETA], terms[LOSS * per_strip])
        add_product(&out[v], c[GAMMA], terms[LENGTH * per_strip])
        product = product_at(probe, products, v)
        add_product(&out[v], c[ALPHA], <realv>(product * terms[STEP * per_strip]))


cdef inline realv spread_out(double value, const realv* _kind) noexcept nogil:
    if realv is f64v:
        return f64_splat(value)
    else:
        return f32_splat(<float>value)


cdef inline void estimate(
    const Space* space, const Panel* panel, const Probe* probe, const screened* kind,
    const realv* products, realv* keys, realv* doubts,
) noexcept nogil:
    """Estimate the keys of a panel's rows, in the screen's units, and bound their errors."""
    cdef int per_strip = STRIP_BYTES // sizeof(realv), v
    cdef const Rounded* query = &probe.rounded
    cdef realv step = spread_out(-query.step, keys), loss = spread_out(query.loss, keys)
    cdef realv length = spread_out(query.unrounded if space.product else query.length, keys)
    cdef realv slack = spread_out(2 * margin(space, kind), keys), row_loss, row_length, longest
    cdef const realv* terms
    for v in range(tile_vectors(<AllStrips*>NULL, products)):
        terms = <const realv*>(panel.terms + v // per_strip * panel.stride) + v % per_strip
        row_loss, row_length = terms[LOSS * per_strip], terms[LENGTH * per_strip]
        keys[v] = product_at(probe, products, v) * terms[STEP * per_strip] * step
        if space.product:
            doubts[v] = slack * (length + loss) * (row_length + row_loss)
            doubts[v] += length * row_loss + loss * row_length
        else:
            keys[v] += keys[v] + (row_length * row_length + length * length)
            row_loss += loss
            longest = row_length + length + row_loss
            doubts[v] = slack * longest * longest
            doubts[v] += row_loss * (
                (keys[v] + doubts[v]) * spread_out(probe.inverse_reach, keys)
                + (spread_out(probe.reach, keys) + row_loss)
            )
        # Rows too long to screen have -3e37 here, and all others nearly 0 or more.
        doubts[v] = larger(doubts[v], <realv>-terms[SQUARE * per_strip])


cdef separate_void list_survivors(
    Queries* queries, Best* best, Probe* probe, const screened* kind, const Panel* panel,
    const realv* products, const realv* tests,
) noexcept nogil:
    """Add the rows that pass to a query's list."""
    cdef uint64_t survivors = 0, own = best.skipped - panel.first
    cdef Entry* entry = best.entries + best.size
    cdef realv[TILE_VECTORS] keys, doubts
    cdef double key, doubt, unit = queries.space.inverse_unit
    cdef int v, place
    for v in range(tile_vectors(<AllStrips*>NULL, products)):
        survivors |= <uint64_t>positive_lanes(tests[v]) << v * lanes(products)
    survivors &= panel.rows & ~(1ull << min(own, 63))
    if queries.k and probe.rounded.step:  # a radius is a limit already
        estimate(queries.space, panel, probe, kind, products, &keys[0], &doubts[0])
        while survivors:
            place = take_lowest(&survivors)
            key = lane(&keys[0], place) * unit * probe.scale - probe.shift
            doubt = lane(&doubts[0], place)
            doubt = (doubt + 1e-30) * unit * probe.scale + probe.doubt if doubt < 1e37 else INFINITY
            entry[0] = Entry(key - doubt, key + doubt, panel.first + place)
            entry += 1
    while survivors:
        entry[0] = Entry(-INFINITY, INFINITY, panel.first + take_lowest(&survivors))
        entry += 1
    best.size = entry - best.entries
    if best.size >= best.due:
        make_room(queries, best)
    if best.limit != probe.limit:
        aim(queries.space, probe, best.limit, kind)


cdef separate_void multiply_apart(const Tile* tile, vector* out) noexcept nogil:
    """Multiply a tile. Inlined among the tests, its sums would not stay in registers."""
    cdef vector sums[TILE_ROWS * TILE_VECTORS]
    cdef int row, v
    multiply_tile(tile, <AllStrips*>NULL, &sums[0])
    for row in range(TILE_ROWS):
        for v in range(tile_vectors(<AllStrips*>NULL, out)):
            out[row * TILE_VECTORS + v] = sums[row * TILE_VECTORS + v]


cdef void screen_panel(
    Queries* queries, const Screen* screen, const screened* kind, const realv* _lane_kind,
    const char* strips, size_t next_strips, Py_ssize_t first, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Offer every query a panel's rows, from start to stop."""
    cdef Py_ssize_t steps = ceil_div(queries.space.width, word_items(kind)), q
    cdef Py_ssize_t stride = strip_bytes(kind, queries.space.width)
    cdef Py_ssize_t groups = ceil_div(queries.count, TILE_ROWS), group
    cdef Panel panel = Panel(
        strips + steps * STRIP_BYTES, stride, first,
        (1ull << min(stop - first, 63)) - (1ull << max(start - first, 0)),
    )
    cdef Tile tile = Tile(
        NULL, screen.pitch, word_bytes(kind), strips, stride, STRIP_BYTES, steps, next_strips,
        ceil_div(TILE_STRIPS * stride, groups * steps),
    )
    cdef realv products[TILE_ROWS * TILE_VECTORS]
    cdef realv[TILE_VECTORS] tests
    cdef realv highest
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
            if q == queries.count:
                return
            evaluate(&panel, &screen.probes[q], own, &tests[0])
            highest = tests[0]
            for v in range(1, tile_vectors(<AllStrips*>NULL, own)):
                highest = larger(highest, tests[v])
            if positive_lanes(highest):
                list_survivors(
                    queries, &queries.best[q], &screen.probes[q], kind, &panel, own, &tests[0]
                )
