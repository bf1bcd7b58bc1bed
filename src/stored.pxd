# The dtypes that arrays come in, and their conversion, by the value and by the vector.

from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from simd cimport (
    code_t, f64_from_floats, f64_from_int8, f64_from_int16, f64_from_int64, f64_from_uint8,
    f64_from_uint16, f64_min, f64_splat, f32v, f64v, lanes, realv, u64v,
)

cdef struct Half:
    uint16_t bits

cdef struct Flag:
    uint8_t byte

ctypedef long double extended

ctypedef fused stored:
    Flag
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    uint64_t
    int64_t
    Half
    float
    double
    extended

ctypedef fused working:
    double
    float
    code_t


cdef inline float from_half(uint16_t half) noexcept nogil:
    cdef uint32_t bits = (half & 0x7fffu) << 13
    cdef float value
    memcpy(&value, &bits, 4)
    value *= <float>5.192296858534828e33  # 2**112, the difference of the exponent biases
    memcpy(&bits, &value, 4)
    bits |= (half & 0x8000u) << 16 | (0x7f800000u if half & 0x7c00u == 0x7c00u else 0u)
    memcpy(&value, &bits, 4)
    return value


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double shifted_integer(uint64_t bits, bint signed_, double origin) noexcept nogil:
    """Convert each half by placing it in a double's mantissa, which vectorises on any CPU."""
    cdef uint64_t two_to_52 = 0x4330000000000000ull
    cdef uint64_t two_to_84 = 0x4530000000000000ull | (0x80000000ull if signed_ else 0ull)
    cdef double low = from_bits(two_to_52 | bits & 0xffffffffull) - from_bits(two_to_52)
    cdef double high = from_bits(two_to_84 ^ bits >> 32) - from_bits(two_to_84)
    cdef double rounded = high + low
    return (rounded - origin) + ((high - rounded) + low)


cdef inline working shifted(stored value, working origin) noexcept nogil:
    """Return value - origin, keeping the digits of types that are wider than a double."""
    if stored is Flag:
        return <working>(value.byte != 0) - origin
    elif stored is Half:
        return <working>from_half(value.bits) - origin
    elif stored is int64_t or stored is uint64_t:
        return <working>shifted_integer(<uint64_t>value, stored is int64_t, origin)
    elif stored is extended:
        return <working>(value - origin)
    else:
        return <working>value - origin


cdef inline void load(realv* target, const stored* values, u64v* spill) noexcept nogil:
    """Convert a vector of values. It is exact unless `has_spilled` says otherwise."""
    cdef double[8] doubles
    cdef float[16] floats
    cdef int i
    if realv is f32v and stored is float:
        target[0] = (<const f32v*>values)[0]
    elif realv is f32v:
        for i in range(lanes(target)):
            floats[i] = shifted(values[i], <float>0)
        target[0] = (<f32v*>&floats[0])[0]
    elif stored is double:
        target[0] = (<const f64v*>values)[0]
    elif stored is float:
        target[0] = f64_from_floats(values)
    elif stored is Flag:
        target[0] = f64_min(f64_from_uint8(<const uint8_t*>values), f64_splat(1))
    elif stored is uint8_t:
        target[0] = f64_from_uint8(values)
    elif stored is int8_t:
        target[0] = f64_from_int8(values)
    elif stored is uint16_t:
        target[0] = f64_from_uint16(values)
    elif stored is int16_t:
        target[0] = f64_from_int16(values)
    elif stored is int64_t:
        target[0] = f64_from_int64(values, spill)
    else:
        for i in range(lanes(target)):
            doubles[i] = shifted(values[i], <double>0)
        target[0] = (<f64v*>&doubles[0])[0]


cdef inline bint has_spilled(u64v spill) noexcept nogil:
    cdef uint64_t bits = 0
    cdef size_t i
    for i in range(sizeof(u64v) // 8):
        bits |= (<const uint64_t*>&spill)[i]
    return bits >> 52 != 0
