# A k-d tree, for rows of at most PARTIAL_SUMS values.
#
# At that width a key is a plain running sum. The distance to a box is summed the same way, and
# rounding is monotonic, so it never exceeds that of a row in the box: pruning needs no margin.
# SciPy's tree sums in another order and breaks ties its own way, so its answers would have to be
# asked for with spares and checked, which makes it slower.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy

cdef enum:
    LEAF_ROWS = 32       # whole runs of `keys_of_columns`
    PIVOT_SAMPLES = 7
    ROWS_BETWEEN_SIGNALS = 200000

cdef struct Node:
    Py_ssize_t start, stop
    Py_ssize_t right     # the left child follows its parent; 0 in a leaf
    int64_t lowest       # index of a row below it, which settles ties


@cython.final
cdef class Tree:
    """A tree over the rows that a gallery has now."""

    cdef readonly Py_ssize_t rows
    cdef Py_ssize_t width, count, capacity
    cdef double* points  # a leaf's are stored by column
    cdef int64_t* order
    cdef Node* nodes
    cdef double* boxes   # each node's lower corner, then its upper one

    def __cinit__(self, Gallery gallery not None):
        cdef Py_ssize_t row
        self.rows, self.width = gallery.space.rows.rows, gallery.space.width
        if self.width > PARTIAL_SUMS or self.rows == 0:
            raise ValueError("a tree needs some narrow rows")
        self.points = <double*>calloc(self.rows * self.width + LEAF_ROWS, 8)  # a run to spare
        self.order = <int64_t*>malloc(self.rows * 8)
        if self.points == NULL or self.order == NULL:
            raise MemoryError("could not allocate the search tree")
        with nogil:
            load_rows(&gallery.space, 0, self.rows, self.points, self.width)
            for row in range(self.rows):
                self.order[row] = row
            self.grow(0, self.rows)

    def __dealloc__(self):
        free(self.points)
        free(self.order)
        free(self.nodes)
        free(self.boxes)

    cdef Py_ssize_t new_node(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef void* nodes
        cdef void* boxes
        if self.count == self.capacity:
            self.capacity = 2 * self.capacity + self.rows // 8 + 1
            nodes = realloc(self.nodes, self.capacity * sizeof(Node))
            self.nodes = <Node*>nodes if nodes != NULL else self.nodes
            boxes = realloc(self.boxes, self.capacity * 2 * self.width * 8)
            self.boxes = <double*>boxes if boxes != NULL else self.boxes
            if nodes == NULL or boxes == NULL:
                with gil:
                    raise MemoryError("could not allocate the search tree")
        self.nodes[self.count] = Node(start, stop, 0, self.order[start])
        self.count += 1
        return self.count - 1

    cdef Py_ssize_t grow(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Make the node for a range of rows, and all below it."""
        cdef Py_ssize_t node = self.new_node(start, stop), width = self.width, size = stop - start
        cdef Py_ssize_t axis = 0, middle, right, row, j
        cdef double* box = self.boxes + node * 2 * width
        cdef double low, high
        cdef double leaf[LEAF_ROWS * PARTIAL_SUMS]
        if size > ROWS_BETWEEN_SIGNALS:
            with gil:
                PyErr_CheckSignals()
        # A sample is enough to pick the axis. True boxes are put together on the way back up.
        cdef Py_ssize_t stride = 1 if size <= LEAF_ROWS else size // 16
        for j in range(width):
            low = high = self.points[start * width + j]
            for row from start <= row < stop by stride:
                low = min(low, self.points[row * width + j])
                high = max(high, self.points[row * width + j])
            box[j], box[width + j] = low, high
            if high - low > box[width + axis] - box[axis]:
                axis = j
        if size <= LEAF_ROWS:
            for row in range(start, stop):
                self.nodes[node].lowest = min(self.nodes[node].lowest, self.order[row])
                for j in range(width):
                    leaf[j * size + row - start] = self.points[row * width + j]
            memcpy(self.points + start * width, leaf, size * width * 8)
            return node
        middle = self.partition(start, stop, axis)
        if not size // 16 < middle - start < size - size // 16:
            middle = start + size // 2  # any split is right, and this one bounds the depth
        self.grow(start, middle)
        right = self.grow(middle, stop)
        self.nodes[node].lowest = min(self.nodes[node + 1].lowest, self.nodes[right].lowest)
        self.nodes[node].right, box = right, self.boxes + node * 2 * width
        for j in range(width):
            box[j] = min(box[2 * width + j], self.boxes[right * 2 * width + j])
            box[width + j] = max(box[3 * width + j], self.boxes[(right * 2 + 1) * width + j])
        return node

    cdef Py_ssize_t partition(self, Py_ssize_t start, Py_ssize_t stop, int axis) noexcept nogil:
        """Move rows below a sampled median to the front, and return where they end."""
        cdef double[PIVOT_SAMPLES] sample
        cdef Py_ssize_t width = self.width, gap = (stop - start) // PIVOT_SAMPLES, row, j
        cdef double* points = self.points
        cdef int64_t* order = self.order
        cdef Py_ssize_t end = start, i
        cdef double value
        cdef bint below
        for i in range(PIVOT_SAMPLES):
            value, j = points[(start + i * gap + gap // 2) * width + axis], i
            while j > 0 and sample[j - 1] > value:
                sample[j], j = sample[j - 1], j - 1
            sample[j] = value
        value = sample[PIVOT_SAMPLES // 2]
        cdef bint inclusive = value == sample[0]  # or many equal values would leave none below
        for row in range(start, stop):
            # Swapping every row is cheaper than a branch that cannot be predicted.
            below = (points[row * width + axis] < value) | (
                inclusive & (points[row * width + axis] == value)
            )
            for j in range(width):
                points[row * width + j], points[end * width + j] = (
                    points[end * width + j], points[row * width + j]
                )
            order[row], order[end] = order[end], order[row]
            end += below
        return end

    cdef inline double box_key(self, Py_ssize_t node, const double* query) noexcept nogil:
        cdef const double* box = self.boxes + node * 2 * self.width
        cdef double total = 0, gap
        cdef Py_ssize_t j
        for j in range(self.width):
            gap = query[j] - min(max(query[j], box[j]), box[self.width + j])
            total += gap * gap
        return total

    cdef inline int list_leaf(
        self, const Node* leaf, const double* query, Queries* queries, Best* best
    ) except -1 nogil:
        cdef Py_ssize_t size = leaf.stop - leaf.start, row
        cdef const double* columns = self.points + leaf.start * self.width
        cdef double[LEAF_ROWS] keys
        for row from 0 <= row < size by COLUMN_VECTORS * group_rows():
            keys_of_columns(
                <Differences*>NULL, <Alone*>NULL, query, 0, columns + row, size, self.width,
                &keys[row], group_rows(),
            )
        list_keys(queries, best, keys, size, 0, self.order + leaf.start)
        # A limit that lags costs a tree more than it does a scan.
        if 0 < 3 * queries.k < 2 * best.size - 1:
            shorten(queries, best)
        return 0

    cdef int visit(
        self, Py_ssize_t node, const double* query, Queries* queries, Best* best
    ) except -1 nogil:
        cdef Py_ssize_t near = node + 1, far = self.nodes[node].right
        if far == 0:
            return self.list_leaf(&self.nodes[node], query, queries, best)
        cdef double near_key = self.box_key(near, query), far_key = self.box_key(far, query)
        if is_worse(near_key, self.nodes[near].lowest, far_key, self.nodes[far].lowest):
            near, far, near_key, far_key = far, near, far_key, near_key
        if could_enter(best, near_key, self.nodes[near].lowest):
            self.visit(near, query, queries, best)
        if could_enter(best, far_key, self.nodes[far].lowest):
            self.visit(far, query, queries, best)
        return 0
