# The screen: integer products of queries and rows, and the listing of the rows that pass the test.
# Every range of rows begins a panel.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from scratch cimport CACHE_LINE, Scratch, aligned, reserve, take
from simd cimport (
    STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, add_product, ceil_div, f32_max, f32_splat,
    f32v, i32_splat, i32v, lanes, positive_lanes, prefetch, round_up, separate_void,
)
from tile cimport AllStrips, OneStrip, Tile, TwoStrips, Width, multiply_tile, tile_vectors

cdef enum:
    PREFETCH_LEAD = 8192  # bytes
    QUERIES_AT_ONCE = 64

cdef struct Screen:
    const Coding* coding
    Probe* probes        # NULL until first used
    uint32_t* words      # of each query in turn
    Scratch memory


cdef inline void follow_limit(const Queries* queries, const Screen* screen, int q) noexcept nogil:
    if queries.best[q].limit != screen.probes[q].limit:
        aim(screen.coding, queries.space.product, &screen.probes[q], queries.best[q].limit)


cdef int open_screen(Queries* queries, const Coding* coding, Screen* screen) except -1 nogil:
    """Round the queries. Zeros fill the last tile."""
    cdef const Space* space = queries.space
    cdef Py_ssize_t size = space.padded, tiled = round_up(queries.count, TILE_ROWS), first, q
    cdef Py_ssize_t group = group_rows(), steps = coding.grid.steps
    cdef double* scaled = <double*>provide(&queries.spare, group * size * 8 + rounding_bytes(size))
    cdef float* spare = <float*>(scaled + group * size)
    cdef Rounded[MOST_LANES] rounded
    cdef uint32_t* words
    cdef const double* vectors
    cdef Probe* probes
    cdef int count
    reserve(&screen.memory, queries.count * sizeof(Probe) + 4 * tiled * steps + CACHE_LINE)
    screen.probes = <Probe*>take(&screen.memory, queries.count * sizeof(Probe))
    screen.coding, screen.words = coding, <uint32_t*>take(&screen.memory, 0)
    memset(screen.words + queries.count * steps, 0, 4 * (tiled - queries.count) * steps)
    for first from 0 <= first < queries.count by group:
        count, vectors = min(group, queries.count - first), queries.vectors + first * size
        probes = screen.probes + first
        for q in range(count):
            probes[q].scale, probes[q].shift, probes[q].doubt = coding.inverse_unit, 0, 1e-300
            if space.product:
                scale_query(coding, vectors + q * size, size, &probes[q], scaled + q * size)
        if space.product:
            vectors = scaled
        words = screen.words + first * steps
        if queries.are_codes:
            copy_group(&coding.grid, &queries.matrix, queries.start + first, count, words, rounded)
        else:
            round_group(
                &coding.grid, vectors, count, not space.product, queries.are_bytes, spare, words,
                rounded,
            )
        for q in range(count):
            probes[q].rounded, probes[q].limit = rounded[q], NAN  # which no limit equals
            set_reach(&probes[q], INFINITY)
    return 0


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
            key -= 2.0 * <int32_t>(<uint32_t>products[place] - probe.rounded.bias)
            span = Span(key if key < INFINITY else -INFINITY, key)
        elif keys != NULL and probe.rounded.step:
            span = unscaled(coding, probe, keys[place], doubts[place])
        offer(&best, span.low, span.high, first + place)
    queries.best[q].size = best.size
    return 0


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
    make_room(queries, &queries.best[q])
    follow_limit(queries, screen, q)
    return 0


cdef inline Tile tile_for(const Coding* coding, Py_ssize_t queries) noexcept nogil:
    """Return a tile that prefetches one panel while so many queries meet another."""
    cdef Py_ssize_t steps = ceil_div(queries, TILE_ROWS) * coding.grid.steps
    return Tile(
        left=NULL, left_row=4 * coding.grid.steps, left_step=4, right=NULL,
        right_strip=coding.strip_bytes, right_step=STRIP_BYTES, steps=coding.grid.steps, ahead=0,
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
        if count <= TILE_ROWS and coding.grid.steps < 3 * TERMS:  # too few steps to prefetch in
            for byte from 0 <= byte < TILE_STRIPS * coding.strip_bytes by CACHE_LINE:
                prefetch(tile.ahead + byte)
        for asked from 0 <= asked < count by QUERIES_AT_ONCE:
            size, panel.products = min(count - asked, QUERIES_AT_ONCE), products
            for q from 0 <= q < size by TILE_ROWS:
                tile.left = <const char*>(screen.words + (asked + q) * coding.grid.steps)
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
    cdef const Probe* probe = &screen.probes[q]
    cdef Best* best = &queries.best[q]
    cdef double bound = INFINITY
    cdef uint64_t beyond
    cdef f32v excess
    for first from 0 <= first < rows by panel_rows():
        estimate(
            panel_at(coding, start + first, products + first), probe, coding.margin, product,
            keys + first, doubts + first,
        )
    if rows > queries.k and probe.rounded.step:
        for i in range(round_up(rows, strip_rows())):
            highs[i] = keys[i] + doubts[i] * roomy
        bound = bound_on_best(highs, rows, rows_needed(queries, best), highs)
        lower_limit(best, unscaled(coding, probe, bound, 0).high)
        # As `unscaled` widens both. A quotient that is all but 0 would be slow.
        bound += 6 * max(probe.doubt * coding.grid.unit, 1e-30 * probe.scale) / probe.scale
    cdef double limit = best.limit
    first = 0
    while first < rows and best.limit == limit:
        beyond = 0
        for i from 0 <= i < LONGEST_RUN by lanes(&excess):
            excess = (<f32v*>(keys + first + i))[0] - f32_splat(<float>bound)
            add_product(&excess, (<f32v*>(doubts + first + i))[0], f32_splat(-roomy))
            beyond |= <uint64_t>positive_lanes(excess) << i
        list_survivors(
            queries, screen, q, ~beyond & first_bits(min(rows - first, LONGEST_RUN)), start + first,
            products + first, keys + first, doubts + first,
        )
        if best.due <= best.size < best.longest:  # these rows have no lower limit to give
            lengthen(queries, best, 2 * best.size)
        make_room(queries, best)
        first += LONGEST_RUN
    # The bounds let in too many. The test has a lower limit now, and suits far queries better.
    while first < rows:
        follow_limit(queries, screen, q)
        list_panel(
            queries, screen, q, panel_at(coding, start + first, products + first), start + first,
            start + rows,
        )
        first += panel_rows()
    return 0


cdef int screen_first_block(
    Queries* queries, const Screen* screen, Buffer* buffer, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    """Keep a few queries' products with all these rows, to take a limit before listing any."""
    cdef const Coding* coding = screen.coding
    cdef Py_ssize_t pitch = round_up(stop - start, LONGEST_RUN), first, asked, end, q
    # Wider rows come from further away, so more queries share a panel.
    cdef Py_ssize_t chunk = TILE_ROWS * min(1 + coding.grid.steps // 16, 16)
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
                tile.left = <const char*>(screen.words + q * coding.grid.steps)
                multiply_panel(
                    &tile, stop - first, products + (q - asked) * pitch + first - start, pitch
                )
        for q in range(asked, end):
            list_block(
                queries, screen, q, products + (q - asked) * pitch, estimates, start, stop - start
            )
    return 0
