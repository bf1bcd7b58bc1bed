# The screen of the opening note, fused with selection. Every range of rows begins a panel.

from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from rows cimport dot, largest_magnitude
from scratch cimport CACHE_LINE, Scratch, aligned, reserve, take
from simd cimport (
    DOT_BIAS, STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, add_product, ceil_div, f32_max,
    f32_multiply_add, f32_splat, f32v, f64v, i32_splat, i32_to_f32, i32v, lanes, positive_lanes,
    prefetch, round_up, separate_void,
)
from tile cimport AllStrips, OneStrip, Tile, TwoStrips, Width, multiply_tile, tile_vectors

cdef enum:
    ALPHA, BETA, GAMMA, TAU

cdef enum:
    PREFETCH_LEAD = 8192  # bytes
    QUERIES_AT_ONCE = 64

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


cdef inline f32v test_at(Panel panel, const Probe* probe, int v) noexcept nogil:
    """Evaluate the test for one vector of a panel's rows."""
    cdef f32v test = f32_splat(probe.test[TAU]) - term_at(panel, SQUARE, v)
    add_product(&test, f32_splat(probe.test[BETA]), term_at(panel, LOSS, v))
    add_product(&test, f32_splat(probe.test[GAMMA]), term_at(panel, LENGTH, v))
    add_product(&test, f32_splat(probe.test[ALPHA]), product_at(panel, probe, v))
    return test


cdef inline uint64_t interested(Panel panel, const Probe* probes, int count) noexcept nogil:
    """Return a bit for each query that some row passes for. A branch on each would mispredict."""
    cdef uint64_t bits = 0
    cdef f32v highest
    cdef int q, v
    panel.products += count * panel_rows()
    for q in reversed(range(count)):
        panel.products -= panel_rows()
        highest = test_at(panel, &probes[q], 0)
        for v in range(1, TILE_VECTORS):
            highest = f32_max(highest, test_at(panel, &probes[q], v))
        bits = 2 * bits + (positive_lanes(highest) != 0)
    return bits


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


cdef inline int list_survivors(
    Queries* queries, const Screen* screen, Py_ssize_t q, uint64_t survivors, int64_t first,
    const int32_t* products, const float* keys, const float* doubts,
) except -1 nogil:
    """Add a run of rows from `first` to a query's list, with their estimates if there are any."""
    cdef const Coding* coding = screen.coding
    cdef const Probe* probe = &screen.probes[q]
    cdef bint is_whole = probe.rounded.whole_square < INFINITY
    cdef Best best = queries.best[q]
    cdef Span span = Span(-INFINITY, INFINITY)
    cdef double key
    cdef int place
    while survivors:
        place = take_lowest(&survivors)
        if is_whole:
            key = probe.rounded.whole_square + coding.squares[first + place]
            key -= 2.0 * <int32_t>(<uint32_t>products[place] - <uint32_t>probe.bias)
            span = Span(key if key < INFINITY else -INFINITY, key)
        elif keys != NULL and probe.rounded.step:
            span = unscaled(coding, probe, keys[place], doubts[place])
        offer(&best, span.low, span.high, first + place)
    queries.best[q].size = best.size
    return make_room(queries, &queries.best[q])


cdef inline int list_panel(
    Queries* queries, const Screen* screen, Py_ssize_t q, Panel panel, int64_t first,
    Py_ssize_t stop,
) except -1 nogil:
    """List the rows of a panel that pass the test, up to row `stop`."""
    cdef const Probe* probe = &screen.probes[q]
    cdef float[LONGEST_RUN] keys, doubts
    cdef uint64_t survivors = 0
    cdef int v
    for v in range(TILE_VECTORS):
        survivors |= <uint64_t>positive_lanes(test_at(panel, probe, v)) << v * lanes(<f32v*>NULL)
    survivors &= first_bits(stop - first)
    if queries.ranks_at_once or probe.rounded.whole_square < INFINITY:
        list_survivors(queries, screen, q, survivors, first, panel.products, NULL, NULL)
    else:
        estimate(panel, probe, screen.coding.margin, queries.space.product, keys, doubts)
        list_survivors(queries, screen, q, survivors, first, panel.products, keys, doubts)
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


cdef inline separate_void multiply_apart(
    Tile* tile, const Width* width, int32_t* out, Py_ssize_t pitch
) noexcept nogil:
    """Inlined among the tests, a tile's sums would not stay in registers."""
    cdef i32v sums[2 * TILE_ROWS * TILE_VECTORS]
    cdef int row, v
    multiply_tile(tile, width, &sums[0])
    for row in range(TILE_ROWS):
        for v in range(TILE_VECTORS):
            (<i32v*>(out + row * pitch))[v] = (
                sums[row * TILE_VECTORS + v] if v < tile_vectors(width, &sums[0]) else i32_splat(0)
            )
    tile.ahead += tile.pace * tile.steps


cdef inline void multiply_panel(
    Tile* tile, Py_ssize_t rows, int32_t* out, Py_ssize_t pitch
) noexcept nogil:
    """Multiply a tile of queries by a panel, or by as many of its strips as hold `rows`."""
    if rows > 2 * strip_rows() or TILE_STRIPS == 1:
        multiply_apart(tile, <AllStrips*>NULL, out, pitch)
    elif rows > strip_rows():
        multiply_apart(tile, <TwoStrips*>NULL, out, pitch)
    else:
        multiply_apart(tile, <OneStrip*>NULL, out, pitch)


cdef int screen_window(
    Queries* queries, const Screen* screen, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t following
) except -1 nogil:
    """Offer every query the rows from start to stop. Those from `following` on will be next."""
    cdef const Coding* coding = screen.coding
    cdef Py_ssize_t rows = panel_rows(), count = queries.count, first, ahead, asked, q
    cdef Py_ssize_t lead = rows * (1 + PREFETCH_LEAD // (TILE_STRIPS * coding.strip_bytes))
    cdef int32_t room[QUERIES_AT_ONCE * LONGEST_RUN + CACHE_LINE]
    cdef int32_t* products = <int32_t*>aligned(room)
    cdef uint64_t waiting
    cdef Tile tile = tile_for(coding, count)
    cdef Panel panel
    cdef int size, byte
    for first from start <= first < stop by rows:
        ahead = first + min(lead, round_up(stop - start, rows))
        tile.ahead = <size_t>strip_at(coding, ahead if ahead < stop else following + ahead - stop)
        tile.right, panel = strip_at(coding, first), panel_at(coding, first, NULL)
        if count <= TILE_ROWS and coding.steps < 3 * TERMS:  # too few steps to prefetch in
            for byte from 0 <= byte < TILE_STRIPS * coding.strip_bytes by CACHE_LINE:
                prefetch(tile.ahead + byte)
        for asked from 0 <= asked < count by QUERIES_AT_ONCE:
            size, panel.products = min(count - asked, QUERIES_AT_ONCE), products
            for q from 0 <= q < size by TILE_ROWS:
                tile.left = <const char*>(screen.words + (asked + q) * coding.steps)
                multiply_panel(&tile, stop - first, products + q * rows, rows)
            waiting = interested(panel, screen.probes + asked, size)
            while waiting:
                q = take_lowest(&waiting)
                panel.products = products + q * rows
                list_panel(queries, screen, asked + q, panel, first, stop)
    return 0


cdef int list_block(
    Queries* queries, const Screen* screen, Py_ssize_t q, const int32_t* products, float* keys,
    Py_ssize_t start, Py_ssize_t rows,
) except -1 nogil:
    """Take a query's first limit from some rows' upper bounds, and list those it leaves in."""
    cdef const Coding* coding = screen.coding
    cdef Py_ssize_t pitch = round_up(rows, LONGEST_RUN), first, i
    cdef double* highs = <double*>provide(&queries.spare, pitch * 8)
    cdef float* doubts = keys + pitch
    cdef float roomy = 1.125  # a bound has to cover its own rounding
    cdef bint product = queries.space.product
    cdef Probe probe = screen.probes[q]
    cdef Best* best = &queries.best[q]
    cdef double bound = INFINITY
    cdef uint64_t beyond
    cdef f32v excess
    for first from 0 <= first < rows by panel_rows():
        estimate(
            panel_at(coding, start + first, products + first), &probe, coding.margin, product,
            keys + first, doubts + first,
        )
    if rows > queries.k and probe.rounded.step:
        for i in range(round_up(rows, strip_rows())):
            highs[i] = keys[i] + doubts[i] * roomy
        bound = bound_on_best(highs, rows, rows_needed(queries, best), highs)
        lower_limit(best, unscaled(coding, &probe, bound, 0).high)
        bound += 3 * (1e-30 + probe.doubt * coding.unit / probe.scale)  # as `unscaled` widens both
    for first from 0 <= first < rows by LONGEST_RUN:
        beyond = 0
        for i from 0 <= i < LONGEST_RUN by lanes(&excess):
            excess = (<f32v*>(keys + first + i))[0] - f32_splat(<float>bound)
            add_product(&excess, (<f32v*>(doubts + first + i))[0], f32_splat(-roomy))
            beyond |= <uint64_t>positive_lanes(excess) << i
        list_survivors(
            queries, screen, q, ~beyond & first_bits(min(rows - first, LONGEST_RUN)), start + first,
            products + first, keys + first, doubts + first,
        )
    return 0


cdef int screen_first_block(
    Queries* queries, const Screen* screen, Buffer* buffer, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Keep a few queries' products with all these rows, to take a limit before listing any."""
    cdef const Coding* coding = screen.coding
    cdef Py_ssize_t pitch = round_up(stop - start, LONGEST_RUN), first, asked, end, q
    # Wider rows come from further away, so more queries share a panel.
    cdef Py_ssize_t chunk = TILE_ROWS * min(1 + coding.steps // 16, 16)
    chunk = min(chunk, round_up(queries.count, TILE_ROWS))
    cdef int32_t* products = <int32_t*>provide(buffer, (chunk + 2) * pitch * 4)
    cdef float* estimates = <float*>memset(products + chunk * pitch, 0, 2 * pitch * 4)
    cdef Tile tile = tile_for(coding, chunk)
    for asked from 0 <= asked < queries.count by chunk:
        end = min(asked + chunk, queries.count)
        for first from start <= first < stop by panel_rows():
            tile.right = strip_at(coding, first)
            tile.ahead = <size_t>strip_at(coding, first + panel_rows())
            for q from asked <= q < end by TILE_ROWS:
                tile.left = <const char*>(screen.words + q * coding.steps)
                multiply_panel(
                    &tile, stop - first, products + (q - asked) * pitch + first - start, pitch
                )
        for q in range(asked, end):
            list_block(
                queries, screen, q, products + (q - asked) * pitch, estimates, start, stop - start
            )
    return 0
