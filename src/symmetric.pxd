# The leading eigenpairs of a symmetric matrix that fits in cache.
#
# It is reduced to tridiagonal form, whose eigenvectors come from inverse iteration and are then
# reflected back. Both steps take a panel of vectors at a time, laid side by side in the lanes.

from libc.float cimport DBL_EPSILON
from libc.string cimport memcpy, memset

from orthonormal cimport is_safe, scramble, to_unit_length
from reduction cimport reduction_items, tridiagonalise, work_pitch
from rotations cimport rotate_to_diagonal
from rows cimport dot, project_out, rescale
from simd cimport (
    PANEL, STRIP_BYTES, TILE_ROWS, TILE_STRIPS, add_product, f64_splat, f64v, separate_void,
)
from tile cimport Tile, add_tile
from tridiagonal cimport Band, Factored, bisect, factor, iterate, normalise, squared_residual

cdef enum:
    TILE = TILE_ROWS * PANEL
    LARGEST_ROTATED = 12
    MOST_ROUNDS = 6
    ASIDE = 4            # these two are in units of rounding
    MOST_RESIDUAL = 8

cdef struct Reduced:
    Band band
    double scale         # of the band's eigenvalues
    double* reflectors
    double* overlaps     # of each reflector with those before it in its group
    double* no_overlaps  # zeros, for a group of orthogonal rows
    double* fenced       # room for a vector, with a zero on each side
    f64v* panel
    Factored* factors


cdef inline Py_ssize_t panel_width() noexcept nogil:
    return PANEL * sizeof(f64v) // 8


cdef inline Py_ssize_t work_items(Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t band = 2 * size + 1, overlaps = TILE_ROWS * (size + TILE_ROWS)
    return reduction_items(size) + 5 * size * panel_width() + band + overlaps + size + 1


cdef inline Reduced reduce(
    const double* matrix, Py_ssize_t size, double scale, double* work
) noexcept nogil:
    """Reduce a matrix whose entries are of about `scale`, into `work_items` doubles."""
    cdef Reduced form
    cdef Py_ssize_t pitch = work_pitch(size), i, j
    form.reflectors, form.panel = work, <f64v*>(work + reduction_items(size))
    form.factors = <Factored*>(form.panel + size * PANEL)
    form.band = Band(
        <double*>(form.factors + size), <double*>(form.factors + size) + size + 1, size
    )
    form.overlaps = form.band.beside + size
    form.no_overlaps = form.overlaps + TILE_ROWS * size
    form.fenced = form.no_overlaps + TILE_ROWS * TILE_ROWS
    memset(form.overlaps, 0, (form.fenced + size + 1 - form.overlaps) * 8)
    tridiagonalise(matrix, size, scale, form.band.diagonal, form.band.beside, work)
    form.scale = scale * normalise(&form.band)
    for i in range(size):
        for j in range(i - i % TILE_ROWS, i):
            form.overlaps[i * TILE_ROWS + j % TILE_ROWS] = dot(
                work + i * pitch, work + j * pitch, j
            )
    return form


cdef inline void find_values(
    const Reduced* form, Py_ssize_t start, Py_ssize_t stop, double* values
) noexcept nogil:
    """Set values[start:stop] to those eigenvalues, counted from the largest."""
    cdef f64v[PANEL] found
    cdef Py_ssize_t first, i
    for first from start <= first < stop by panel_width():
        bisect(&form.band, first, found)
        for i in range(first, min(first + panel_width(), stop)):
            values[i] = (<double*>&found[0])[i - first] * form.scale
            values[i] = min(values[i], values[i - 1]) if i else values[i]


cdef inline separate_void add_group(
    f64v* panel, const double* rows, Py_ssize_t pitch, Py_ssize_t length, const f64v* products,
    const double* overlaps,
) noexcept nogil:
    cdef f64v[TILE] weights
    cdef f64v[PANEL] line
    cdef f64v entry
    cdef Py_ssize_t i
    cdef int r, q, v
    for r in range(TILE_ROWS):
        for v in range(PANEL):
            entry = -products[r * PANEL + v]
            for q in range(r):
                entry -= f64_splat(overlaps[r * TILE_ROWS + q]) * weights[q * PANEL + v]
            weights[r * PANEL + v] = entry
    for i in range(length):
        for v in range(PANEL):
            line[v] = panel[i * PANEL + v]
        for r in range(TILE_ROWS):
            entry = f64_splat(rows[r * pitch + i])
            for v in range(PANEL):
                add_product(&line[v], entry, weights[r * PANEL + v])
        for v in range(PANEL):
            panel[i * PANEL + v] = line[v]


cdef inline void subtract_along(
    f64v* panel, const double* rows, Py_ssize_t pitch, Py_ssize_t length, const double* overlaps
) noexcept nogil:
    """Apply I - u uᵀ for TILE_ROWS rows u in turn, given their products with each other."""
    cdef f64v[TILE] products
    cdef Tile tile = Tile(
        <const char*>rows, pitch * 8, 8, <const char*>panel, STRIP_BYTES, PANEL * sizeof(f64v),
        length, <size_t>rows, 0,
    )
    memset(products, 0, sizeof(products))
    add_tile(&tile, TILE_STRIPS, panel, <double*>&products[0], panel_width())
    add_group(panel, rows, pitch, length, products, overlaps)


cdef inline void to_panel(const Reduced* form, const double* rows, Py_ssize_t count) noexcept nogil:
    """Lanes past the last row repeat it."""
    cdef Py_ssize_t size = form.band.size, i, r
    for r in range(panel_width()):
        for i in range(size):
            (<double*>form.panel)[i * panel_width() + r] = rows[min(r, count - 1) * size + i]


cdef inline void from_panel(const Reduced* form, double* rows, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t size = form.band.size, i, r
    for r in range(count):
        for i in range(size):
            rows[r * size + i] = (<double*>form.panel)[i * panel_width() + r]


cdef inline void reflect_back(
    const Reduced* form, double* vectors, Py_ssize_t count
) noexcept nogil:
    """Turn rows that are eigenvectors of the tridiagonal form into those of the matrix."""
    cdef Py_ssize_t size = form.band.size, pitch = work_pitch(size), first, some, i
    for first from 0 <= first < (count if size > 2 else 0) by panel_width():
        some = min(panel_width(), count - first)
        to_panel(form, vectors + first * size, some)
        for i from 0 <= i < size by TILE_ROWS:
            subtract_along(
                form.panel, form.reflectors + i * pitch, pitch, min(i + TILE_ROWS, size) - 1,
                form.overlaps + i * TILE_ROWS,
            )
        from_panel(form, vectors + first * size, some)


cdef inline bint settle_panel(
    const Reduced* form, const double* shifts, double* vectors, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Write the panel to its rows, orthogonal to all before. Return whether they are accurate."""
    cdef Py_ssize_t size = form.band.size, i
    cdef double most = MOST_RESIDUAL * DBL_EPSILON, length
    cdef double* rows = vectors + first * size
    cdef bint accurate = True
    for i from 0 <= i < first by TILE_ROWS:  # which divides a panel's width
        subtract_along(form.panel, vectors + i * size, size, size, form.no_overlaps)
    from_panel(form, rows, count)
    for i in range(count):
        project_out(rows + i * size, rows, i, size)
        length = to_unit_length(rows + i * size, size)
        memcpy(form.fenced, rows + i * size, size * 8)
        accurate &= is_safe(length)
        accurate &= squared_residual(&form.band, shifts[i], form.fenced) < most * most
    return accurate


cdef inline void step_aside(
    const Band* band, const double* values, Factored* factors, bint always
) noexcept nogil:
    """Factor a little below values that tie, or a shift would favour just one of their vectors."""
    cdef f64v[PANEL] shifts
    cdef Py_ssize_t i
    cdef bint tied
    for i in range(panel_width()):
        tied = always or values[max(i, 1) - 1] - values[max(i, 1)] < DBL_EPSILON
        (<double*>&shifts[0])[i] = values[i] - (ASIDE * DBL_EPSILON if tied else 0)
    factor(band, shifts, factors)


cdef inline bint find_vectors(
    const Reduced* form, const double* values, Py_ssize_t count, double* vectors
) noexcept nogil:
    """Find the eigenvectors of the first `count` values. False if a tight cluster defeats that."""
    cdef Py_ssize_t size = form.band.size, first, some, i, attempt
    cdef f64v[PANEL] lane_values
    cdef double* shifts = <double*>&lane_values[0]
    for first from 0 <= first < count by panel_width():
        some = min(panel_width(), count - first)
        for i in range(panel_width()):
            shifts[i] = values[first + min(i, some - 1)] / form.scale if form.scale else 0
        step_aside(&form.band, shifts, form.factors, False)
        scramble(<double*>form.panel, size * panel_width(), first)
        iterate(&form.band, form.factors, form.panel)
        for attempt in range(MOST_ROUNDS + 1):
            if attempt == MOST_ROUNDS:
                return False
            iterate(&form.band, form.factors, form.panel)
            if settle_panel(form, shifts, vectors, first, some):
                break
            to_panel(form, vectors + first * size, some)
            if attempt == 0:
                step_aside(&form.band, shifts, form.factors, True)
    reflect_back(form, vectors, count)
    return True


cdef inline bint rotate_all(const Reduced* form, double* values, double* vectors) noexcept nogil:
    """Find all eigenpairs by rotations, which use the form up. False if that fails."""
    cdef Py_ssize_t size = form.band.size
    memcpy(values, form.band.diagonal, size * 8)
    if not rotate_to_diagonal(values, form.band.beside, size, vectors):
        return False
    rescale(values, form.scale, size)
    reflect_back(form, vectors, size)
    return True


cdef inline bint diagonalise(
    const Reduced* form, Py_ssize_t known, double* values, double* vectors
) noexcept nogil:
    """Find all eigenpairs, largest first, given the first `known` values. False if that fails."""
    cdef Py_ssize_t size = form.band.size
    if size > LARGEST_ROTATED:
        find_values(form, known, size, values)
        if find_vectors(form, values, size, vectors):
            return True
    return rotate_all(form, values, vectors)
