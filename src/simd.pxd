# simd.h for Cython. The vector types are declared as numbers so that operators pass through to C.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t

cdef extern from "simd.h" nogil:
    ctypedef double f64v
    ctypedef float f32v
    ctypedef int i32v
    ctypedef unsigned long long u64v
    ctypedef unsigned int u32v
    ctypedef short code_t
    # The result of a function that is never inlined, so that it has the registers to itself.
    ctypedef void separate_void

    enum:
        STRIP_BYTES, TILE_ROWS, TILE_STRIPS, TILE_VECTORS, DOT_DEPTH, DOT_BIAS, LARGEST_CODE
        GUARD_BYTES, PANEL

    f64v f64_splat(double)
    f32v f32_splat(float)
    i32v i32_splat(int32_t)
    i32v i32_load_splat(const void*)
    f64v f64_max(f64v, f64v)
    f64v f64_min(f64v, f64v)
    f32v f32_max(f32v, f32v)
    f64v f64_sqrt(f64v)
    unsigned f64_positive(f64v)
    unsigned f32_positive(f32v)
    f64v f64_times_sign(f64v, f64v)
    void f64_store_narrowed(float*, f64v)
    f64v f64_from_floats(const float*)
    f64v f64_from_uint8(const uint8_t*)
    f64v f64_from_int8(const int8_t*)
    f64v f64_from_uint16(const uint16_t*)
    f64v f64_from_int16(const int16_t*)
    f64v f64_from_int64(const int64_t*, u64v* spill)
    void f64_transpose(f64v*)
    void transpose_halves(f64v*, f64v*)
    f64v f64_power_of_two(f64v)
    f32v f32_power_of_two(f32v)
    f32v i32_to_f32(i32v)
    f64v f32_folded(f32v)
    void f32_add_widened(double*, f32v)
    void i32_add_widened(double*, i32v)
    f64v f64_multiply_add(f64v, f64v, f64v)
    f32v f32_multiply_add(f32v, f32v, f32v)
    i32v dot_add(i32v, i32v, i32v)
    i32v biased(i32v)
    i32v i32_count_below(i32v count, i32v, i32v)
    int lowest_bit(unsigned long long)
    void relax()
    void prefetch(size_t address)
    void forbid(void* address, size_t size)

ctypedef fused real:
    double
    float

ctypedef fused realv:
    f64v
    f32v

ctypedef fused vector:
    f64v
    f32v
    i32v


cdef inline void broadcast(vector* target, const void* scalar) noexcept nogil:
    if vector is f64v:
        target[0] = f64_splat((<const double*>scalar)[0])
    elif vector is f32v:
        target[0] = f32_splat((<const float*>scalar)[0])
    else:
        target[0] = i32_load_splat(scalar)


cdef inline void clear(vector* target) noexcept nogil:
    if vector is f64v:
        target[0] = f64_splat(0)
    elif vector is f32v:
        target[0] = f32_splat(0)
    else:
        target[0] = i32_splat(0)


cdef inline void add_product(vector* total, vector a, vector b) noexcept nogil:
    if vector is f64v:
        total[0] = f64_multiply_add(total[0], a, b)
    elif vector is f32v:
        total[0] = f32_multiply_add(total[0], a, b)
    else:
        total[0] = dot_add(total[0], a, b)


cdef inline void add_widened(double* totals, vector value) noexcept nogil:
    if vector is f64v:
        (<f64v*>totals)[0] += value
    elif vector is f32v:
        f32_add_widened(totals, value)
    else:
        i32_add_widened(totals, value)


cdef inline realv larger(realv a, realv b) noexcept nogil:
    if realv is f64v:
        return f64_max(a, b)
    else:
        return f32_max(a, b)


cdef inline unsigned positive_lanes(realv value) noexcept nogil:
    if realv is f64v:
        return f64_positive(value)
    else:
        return f32_positive(value)


cdef inline int lanes(const vector* _kind) noexcept nogil:
    return sizeof(vector) // (8 if vector is f64v else 4)


cdef inline double lane(const vector* source, int index) noexcept nogil:
    if vector is f64v:
        return (<const double*>source)[index]
    elif vector is f32v:
        return (<const float*>source)[index]
    else:
        return (<const int32_t*>source)[index]


cdef inline double lane_sum(vector value) noexcept nogil:
    cdef double total = lane(&value, 0)
    cdef int index
    for index in range(1, lanes(&value)):
        total += lane(&value, index)
    return total


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return (count + unit - 1) // unit


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return ceil_div(count, unit) * unit
