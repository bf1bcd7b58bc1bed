# What lies beyond the ends of a line, in each of PyWavelets' boundary modes.
#
# In every mode and at any distance, that is a weighted sum of one inner sample and the two ends.

cdef enum Mode:
    ZERO, CONSTANT, SYMMETRIC, PERIODIC, SMOOTH, PERIODIZATION, REFLECT, ANTISYMMETRIC, ANTIREFLECT

cdef dict MODES = {
    "zero": ZERO,
    "constant": CONSTANT,
    "symmetric": SYMMETRIC,
    "periodic": PERIODIC,
    "smooth": SMOOTH,
    "periodization": PERIODIZATION,
    "reflect": REFLECT,
    "antisymmetric": ANTISYMMETRIC,
    "antireflect": ANTIREFLECT,
}

cdef struct Blend:
    Py_ssize_t index
    double inner, first, last  # the weights of sample `index` and of the two ends


cdef inline Py_ssize_t wrapped(Py_ssize_t at, Py_ssize_t period) noexcept nogil:
    at %= period
    return at + period if at < 0 else at


cdef Blend beyond(Mode mode, Py_ssize_t at, Py_ssize_t size) noexcept nogil:
    """Describe position `at`, outside a line of `size` samples. Reflection needs two or more."""
    cdef Py_ssize_t end = size - 1, phase, turns
    if mode == ZERO:
        return Blend(0, 0, 0, 0)
    if mode == CONSTANT or (mode == SMOOTH and size == 1):
        return Blend(0 if at < 0 else end, 1, 0, 0)
    if mode == SMOOTH:
        return Blend(1, at, 1 - at, 0) if at < 0 else Blend(end - 1, end - at, 0, 1 + at - end)
    if mode == PERIODIC:
        return Blend(wrapped(at, size), 1, 0, 0)
    if mode == PERIODIZATION:  # an odd line first repeats its last sample
        return Blend(min(wrapped(at, size + size % 2), end), 1, 0, 0)
    if mode == SYMMETRIC or mode == ANTISYMMETRIC:
        phase = wrapped(at, 2 * size)
        if phase < size:
            return Blend(phase, 1, 0, 0)
        return Blend(size + end - phase, 1 if mode == SYMMETRIC else -1, 0, 0)
    phase = wrapped(at, 2 * end)
    if mode == REFLECT:
        return Blend(min(phase, 2 * end - phase), 1, 0, 0)
    # Turned about each end in turn, the line climbs by 2 * (last - first) a period.
    turns = (at - phase) // (2 * end)
    if phase < size:
        return Blend(phase, 1, -2 * turns, 2 * turns)
    return Blend(2 * end - phase, -1, -2 * turns, 2 * turns + 2)


cdef inline bint uses_ends(Mode mode) noexcept nogil:
    return mode == SMOOTH or mode == ANTIREFLECT


cdef inline double blended(const Blend* blend, real inner, real first, real last) noexcept nogil:
    """For the modes that use the ends. Their weights are large but sum to 1, so go by slopes."""
    return inner + blend.first * (<double>first - inner) + blend.last * (<double>last - inner)
