# Power iteration with implicit deflation and Chebyshev acceleration.
#
# Plain power iteration multiplies by λ at each step. The three-term recurrence here multiplies
# by a Chebyshev polynomial that stays small on [0, edge] and grows fastest above it, so a
# relative gap g takes about 1/√g steps and not 1/g. Found directions are projected out of every
# iterate and never subtracted from the data, so their errors cannot pile up.

from rows cimport project_out


def power_steps(apply, block, const double[:, ::1] found, double edge, double top, int steps):
    """Return the rows of `block` after `steps` accelerated steps.

    `apply(rows)` multiplies by the operator. Iterates are scaled so that a part with eigenvalue
    `top` keeps its length.
    """
    cdef double radius = edge / 2, peak = (top - radius) / radius
    cdef double shrink = 1 / peak, gain = shrink / radius, memory = 0, following
    cdef double[:, ::1] product, current, previous = block
    cdef Py_ssize_t size = previous.shape[1], i, j
    for _ in range(steps):
        image = apply(block)
        product, current = image, block
        with nogil:
            for i in range(current.shape[0]):
                for j in range(size):
                    product[i, j] = (
                        gain * (product[i, j] - radius * current[i, j]) - memory * previous[i, j]
                    )
                if found.shape[0]:
                    project_out(&product[i, 0], &found[0, 0], found.shape[0], size)
        previous, block = current, image
        following = 1 / (2 * peak - shrink)
        gain, memory, shrink = 2 * following / radius, following * shrink, following
    return block
