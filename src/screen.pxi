# The screen of the opening note, fused with selection. Every range of rows begins a panel.

from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from rows cimport dot, largest_magnitude
from scratch cimport CACHE_LINE, Scratch, reserve, take
from simd cimport (
    DOT_BIAS, STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, add_product, ceil_div, f32_max,
    f32_multiply_add, f32_splat, f32v, f64v, i32_splat, i32_to_f32, i32v, lanes, positive_lanes,
    prefetch, round_up, separate_void,
)
from tile cimport AllStrips, Tile, multiply_tile

cdef enum:
    ALPHA, BETA, GAMMA, TAU

cdef enum:
    PREFETCH_LEAD = 8192  # bytes

cdef struct Probe:
    # One query, as the screen sees it.
    float[4] test        # α, β, γ, τ
    int bias
    double limit         # that the test was worked out for
    double reach, inverse_reach  # about the distance of a row that passes
    Rounded rounded
    double scale         # the query's own, which undoes its scaling
    double shift, doubt  # for products: q·centre, to within the doubt

cdef struct Screen:
    const Coding* coding
    Probe* probes        # NULL until first used
    uint32_t* words      # for each tile of queries, their words side by side
    Scratch memory

cdef struct Panel:
    const char* terms    # of the first strip
    Py_ssize_t stride
    const int32_t* products  # with one query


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
        c[TAU] = c[TAU] / probe.scale * coding.unit
    else:
        reach = sqrt(max(limit, 0) * (1 + 2 * error) + 1e-300) * coding.unit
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
        probe.test[i] = <float>c[i]
    probe.limit = limit


cdef inline void follow_limit(const Queries* queries, const Screen* screen, int q) noexcept nogil:
    if queries.best[q].limit != screen.probes[q].limit:
        aim(screen.coding, queries.space.product, &screen.probes[q], queries.best[q].limit)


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
        spread += fabs(vector[i] * coding.centre[i])
    probe.shift = dot(vector, coding.centre, size)
    probe.doubt = 3 * coding.error * spread + 1e-300


cdef int open_screen(Queries* queries, const Coding* coding, Screen* screen) except -1 nogil:
    """Round the queries. Zeros fill the last tile."""
    cdef const Space* space = queries.space
    cdef Py_ssize_t size = space.padded, tiled = round_up(queries.count, TILE_ROWS), first, q
    cdef double* scaled = <double*>provide(&queries.spare, 2 * group_rows() * size * 8)
    cdef f64v* columns = <f64v*>(scaled + group_rows() * size)
    cdef Rounded[MOST_LANES] rounded
    cdef const double* vectors
    cdef Probe* probes
    cdef int count
    reserve(&screen.memory, tiled * (sizeof(Probe) + 4 * coding.steps))
    screen.probes = <Probe*>take(&screen.memory, tiled * sizeof(Probe))
    memset(screen.probes, 0, tiled * sizeof(Probe))
    screen.coding, screen.words = coding, <uint32_t*>take(&screen.memory, 0)
    memset(screen.words + (tiled - TILE_ROWS) * coding.steps, 0, TILE_ROWS * 4 * coding.steps)
    for first from 0 <= first < queries.count by group_rows():
        count, vectors = min(group_rows(), queries.count - first), queries.vectors + first * size
        probes = screen.probes + first
        for q in range(count):
            probes[q].scale, probes[q].doubt = coding.inverse_unit, 1e-300
            if space.product:
                scale_query(coding, vectors + q * size, size, &probes[q], scaled + q * size)
        if space.product:
            vectors = scaled
        round_group(
            coding, vectors, size, count, not space.product, queries.are_bytes, columns, rounded
        )
        copy_words(
            columns, coding.steps, group_rows(),
            screen.words + (first - first % TILE_ROWS) * coding.steps + first % TILE_ROWS,
            TILE_ROWS,
        )
        for q in range(count):
            probes[q].rounded = rounded[q]
            probes[q].bias = <int>(<unsigned><int>rounded[q].total * DOT_BIAS)
            aim(coding, space.product, &probes[q], queries.best[first + q].limit)
    return 0


cdef inline f32v term_at(Panel panel, int term, int v) noexcept nogil:
    cdef int per_strip = STRIP_BYTES // sizeof(f32v)
    cdef const char* strip = panel.terms + v // per_strip * panel.stride
    return (<const f32v*>strip)[term * per_strip + v % per_strip]


cdef inline f32v product_at(Panel panel, const Probe* probe, int v) noexcept nogil:
    """Return sₓ·I."""
    cdef i32v product = (<const i32v*>panel.products)[v] - i32_splat(probe.bias if DOT_BIAS else 0)
    return i32_to_f32(product) * term_at(panel, STEP, v)


cdef inline Panel panel_at(
    const Coding* coding, size_t first, const int32_t* products
) noexcept nogil:
    return Panel(strip_at(coding, first) + coding.steps * STRIP_BYTES, coding.strip_bytes, products)


cdef inline uint64_t passing_rows(Panel panel, const Probe* probe) noexcept nogil:
    """Evaluate the test for each row of a panel, and return a bit for each that passes."""
    cdef f32v[TILE_VECTORS] tests
    cdef f32v highest = f32_splat(0)
    cdef uint64_t passing = 0
    cdef int v
    for v in range(TILE_VECTORS):
        tests[v] = f32_splat(probe.test[TAU]) - term_at(panel, SQUARE, v)
        add_product(&tests[v], f32_splat(probe.test[BETA]), term_at(panel, LOSS, v))
        add_product(&tests[v], f32_splat(probe.test[GAMMA]), term_at(panel, LENGTH, v))
        add_product(&tests[v], f32_splat(probe.test[ALPHA]), product_at(panel, probe, v))
        highest = f32_max(highest, tests[v]) if v else tests[v]
    if positive_lanes(highest):
        for v in range(TILE_VECTORS):
            passing |= <uint64_t>positive_lanes(tests[v]) << v * lanes(&highest)
    return passing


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


cdef int list_survivors(
    Queries* queries, const Screen* screen, Py_ssize_t q, const int32_t* products, int64_t first,
    Py_ssize_t stop, uint64_t survivors,
) except -1 nogil:
    """Add the rows of a panel that passed, up to row `stop`, to a query's list."""
    cdef const Coding* coding = screen.coding
    cdef Probe* probe = &screen.probes[q]
    cdef bint is_bounded = not queries.ranks_at_once and probe.rounded.step != 0
    cdef bint is_whole = probe.rounded.whole_square < INFINITY, product = queries.space.product
    cdef float[LONGEST_RUN] keys, doubts
    cdef Best best = queries.best[q]
    cdef Span span = Span(-INFINITY, INFINITY)
    cdef double key
    cdef int place
    if is_bounded and not is_whole:
        estimate(panel_at(coding, first, products), probe, coding.margin, product, keys, doubts)
    survivors &= (1ull << min(stop - first, 63)) - 1
    while survivors:
        place = take_lowest(&survivors)
        if is_whole:
            key = probe.rounded.whole_square + coding.squares[first + place]
            key -= 2.0 * <int32_t>(<uint32_t>products[place] - <uint32_t>probe.bias)
            span = Span(key if key < INFINITY else -INFINITY, key)
        elif is_bounded:
            span = unscaled(coding, probe, keys[place], doubts[place])
        offer(&best, span.low, span.high, first + place)
    queries.best[q].size = best.size
    make_room(queries, &queries.best[q])
    follow_limit(queries, screen, q)
    return 0


cdef inline Tile tile_for(const Coding* coding, Py_ssize_t queries) noexcept nogil:
    """Return a tile that prefetches one panel while so many queries meet another."""
    cdef Py_ssize_t steps = ceil_div(queries, TILE_ROWS) * coding.steps
    return Tile(
        left=NULL, left_row=4, left_step=4 * TILE_ROWS, right=NULL, right_strip=coding.strip_bytes,
        right_step=STRIP_BYTES, steps=coding.steps, ahead=0,
        pace=ceil_div(TILE_STRIPS * coding.strip_bytes, steps),
    )


cdef separate_void multiply_apart(Tile* tile, int32_t* out, Py_ssize_t pitch) noexcept nogil:
    """Multiply a tile. Inlined among the tests, its sums would not stay in registers."""
    cdef i32v sums[TILE_ROWS * TILE_VECTORS]
    cdef int row, v
    multiply_tile(tile, <AllStrips*>NULL, &sums[0])
    for row in range(TILE_ROWS):
        for v in range(TILE_VECTORS):
            (<i32v*>(out + row * pitch))[v] = sums[row * TILE_VECTORS + v]
    tile.ahead += tile.pace * tile.steps


cdef int screen_window(
    Queries* queries, const Screen* screen, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t following
) except -1 nogil:
    """Offer every query the rows from start to stop. Those from `following` on will be next."""
    cdef const Coding* coding = screen.coding
    cdef Py_ssize_t rows = panel_rows(), count = queries.count, first, ahead, asked, q
    cdef Py_ssize_t lead = rows * (1 + PREFETCH_LEAD // (TILE_STRIPS * coding.strip_bytes))
    cdef i32v sums[TILE_ROWS * TILE_VECTORS]
    cdef int32_t* products = <int32_t*>&sums[0]
    cdef Tile tile = tile_for(coding, count)
    cdef uint64_t survivors
    cdef Panel panel
    cdef int row, byte
    for first from start <= first < stop by rows:
        ahead = first + min(lead, round_up(stop - start, rows))
        tile.ahead = <size_t>strip_at(coding, ahead if ahead < stop else following + ahead - stop)
        tile.right, panel = strip_at(coding, first), panel_at(coding, first, NULL)
        if count <= TILE_ROWS and coding.steps < 3 * TERMS:  # too few steps to prefetch in
            for byte from 0 <= byte < TILE_STRIPS * coding.strip_bytes by CACHE_LINE:
                prefetch(tile.ahead + byte)
        for asked from 0 <= asked < count by TILE_ROWS:
            tile.left = <const char*>(screen.words + asked * coding.steps)
            multiply_apart(&tile, products, rows)
            for row in range(TILE_ROWS):
                q, panel.products = asked + row, &products[row * rows]
                if q == count:
                    break
                survivors = passing_rows(panel, &screen.probes[q])
                if survivors:
                    list_survivors(queries, screen, q, panel.products, first, stop, survivors)
    return 0


cdef int set_first_limit(
    Queries* queries, const Screen* screen, Py_ssize_t q, const int32_t* products, Py_ssize_t start,
    Py_ssize_t rows,
) except -1 nogil:
    cdef const Coding* coding = screen.coding
    cdef double* bounds = <double*>provide(&queries.spare, (rows + LONGEST_RUN) * 8)
    cdef bint product = queries.space.product
    cdef float[LONGEST_RUN] keys, doubts
    cdef Probe probe = screen.probes[q]
    cdef Best* best = &queries.best[q]
    cdef Py_ssize_t first
    cdef Panel panel
    cdef int i
    if rows <= queries.k or probe.rounded.step == 0:
        return 0
    for first from 0 <= first < rows by panel_rows():
        panel = panel_at(coding, start + first, products + first)
        estimate(panel, &probe, coding.margin, product, keys, doubts)
        for i in range(panel_rows()):
            bounds[first + i] = keys[i] + doubts[i] * <float>1.125  # room for its own rounding
    cdef double bound = bound_on_best(bounds, rows, rows_needed(queries, best), bounds)
    lower_limit(best, unscaled(coding, &probe, bound, 0).high)
    follow_limit(queries, screen, q)
    return 0


cdef int screen_first_block(
    Queries* queries, const Screen* screen, Buffer* buffer, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Keep a few queries' products with all these rows, to take a limit before listing any."""
    cdef const Coding* coding = screen.coding
    cdef Py_ssize_t pitch = round_up(stop - start, panel_rows()), first, asked, end, q
    # Wider rows come from further away, so more queries share a panel.
    cdef Py_ssize_t chunk = TILE_ROWS * min(1 + coding.steps // 16, 16)
    chunk = min(chunk, round_up(queries.count, TILE_ROWS))
    cdef int32_t* products = <int32_t*>provide(buffer, chunk * pitch * 4)
    cdef Tile tile = tile_for(coding, chunk)
    cdef uint64_t survivors
    cdef int32_t* own
    for asked from 0 <= asked < queries.count by chunk:
        end = min(asked + chunk, queries.count)
        for first from start <= first < stop by panel_rows():
            tile.right = strip_at(coding, first)
            tile.ahead = <size_t>strip_at(coding, first + panel_rows())
            for q from asked <= q < end by TILE_ROWS:
                tile.left = <const char*>(screen.words + q * coding.steps)
                multiply_apart(&tile, products + (q - asked) * pitch + first - start, pitch)
        for q in range(asked, end):
            own = products + (q - asked) * pitch
            set_first_limit(queries, screen, q, own, start, stop - start)
            for first from start <= first < stop by panel_rows():
                survivors = passing_rows(panel_at(coding, first, own), &screen.probes[q])
                if survivors:
                    list_survivors(queries, screen, q, own, first, stop, survivors)
                own += panel_rows()
    return 0
