/* All that the kernels know about the CPU: vector types, a few primitives, and the tile shape.
 *
 * f64v, f32v and i32v take C's arithmetic operators and may be loaded from any address. In the
 * portable build they are plain scalars, so that build is standard C11.
 *
 * Integer products work on 32-bit words of DOT_DEPTH codes. dot_add(sum, a, b) adds each word's
 * dot product to its lane. Where the instruction wants b unsigned, biased(b) adds DOT_BIAS to
 * every code first, and the caller takes DOT_BIAS * sum(a) off the result.
 */
#ifndef PCACORE_SIMD_H
#define PCACORE_SIMD_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(PCACORE_AVX512)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
enum { STRIP_BYTES = 64, TILE_ROWS = 8, TILE_STRIPS = 3, DOT_BIAS = 128 };
typedef int8_t code_t;
#elif defined(PCACORE_AVX2)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
enum { STRIP_BYTES = 32, TILE_ROWS = 4, TILE_STRIPS = 3, DOT_BIAS = 0 };
typedef int16_t code_t;
#elif defined(PCACORE_NEON)
#include <arm_neon.h>
#define VECTOR_BYTES 16
enum { STRIP_BYTES = 32, TILE_ROWS = 4, TILE_STRIPS = 3, DOT_BIAS = 0 };
#if defined(PCACORE_NEONDOT)
typedef int8_t code_t;
#else
typedef int16_t code_t;
#endif
#else
enum { STRIP_BYTES = 32, TILE_ROWS = 4, TILE_STRIPS = 1, DOT_BIAS = 0 };
typedef int16_t code_t;
#endif

#if defined(VECTOR_BYTES)
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(1), may_alias))
typedef double f64v VECTOR(VECTOR_BYTES);
typedef float f32v VECTOR(VECTOR_BYTES);
typedef int32_t i32v VECTOR(VECTOR_BYTES);
typedef uint64_t u64v VECTOR(VECTOR_BYTES);
typedef uint32_t u32v VECTOR(VECTOR_BYTES);
#define separate_void __attribute__((noinline)) void
#define forced_inline inline __attribute__((__always_inline__))
#define prefetch(address) __builtin_prefetch((const void *)(address), 0, 2)
#else
typedef double f64v;
typedef float f32v;
typedef int32_t i32v;
typedef uint64_t u64v;
typedef uint32_t u32v;
#define separate_void void
#define forced_inline inline
#define prefetch(address) ((void)(address))
#endif

/* A moment's rest in a loop that waits, which leaves the core to its other thread. */
#if defined(__GNUC__) && defined(__x86_64__)
#define relax() __builtin_ia32_pause()
#elif defined(__GNUC__) && defined(__aarch64__)
#define relax() __asm__ volatile("isb")
#else
#define relax() ((void)0)
#endif

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define GUARD_BYTES 64
#define forbid(address, size) ASAN_POISON_MEMORY_REGION(address, size)
#else
#define GUARD_BYTES 0
#define forbid(address, size) ((void)0)
#endif

enum {
    DOT_DEPTH = sizeof(int32_t) / sizeof(code_t),
#if defined(PCACORE_NEON) /* its products of 16-bit codes have to fit 16 bits */
    LARGEST_CODE = 127,
#else
    LARGEST_CODE = sizeof(code_t) == 1 ? INT8_MAX : INT16_MAX,
#endif
    TILE_VECTORS = TILE_STRIPS * STRIP_BYTES / sizeof(f32v),
    PANEL = TILE_STRIPS * STRIP_BYTES / sizeof(f64v) /* vectors of doubles across a tile */
};

static inline f64v f64_splat(double x) { return x - (f64v){0}; }
static inline f32v f32_splat(float x) { return x - (f32v){0}; }
static inline i32v i32_splat(int32_t x) { return x - (i32v){0}; }

static inline i32v i32_load_splat(const void *word) {
#if defined(PCACORE_AVX2) /* AMD's integer broadcast takes an arithmetic unit, and this does not */
    i32v x;
    __asm__("vbroadcastss %1, %0" : "=x"(x) : "m"(*(const char(*)[4])word));
    return x;
#else
    int32_t x;
    memcpy(&x, word, sizeof x);
    return i32_splat(x);
#endif
}

/* Lane by lane. None of these is meant for NaN. */
#if defined(X86)
static inline f64v f64_max(f64v a, f64v b) { return X86(max_pd)(a, b); }
static inline f64v f64_min(f64v a, f64v b) { return X86(min_pd)(a, b); }
static inline f32v f32_max(f32v a, f32v b) { return X86(max_ps)(a, b); }
static inline f64v f64_sqrt(f64v x) { return X86(sqrt_pd)(x); }
#elif defined(PCACORE_NEON)
static inline f64v f64_max(f64v a, f64v b) { return vmaxq_f64(a, b); }
static inline f64v f64_min(f64v a, f64v b) { return vminq_f64(a, b); }
static inline f32v f32_max(f32v a, f32v b) { return vmaxq_f32(a, b); }
static inline f64v f64_sqrt(f64v x) { return vsqrtq_f64(x); }
#else
static inline f64v f64_max(f64v a, f64v b) { return a > b ? a : b; }
static inline f64v f64_min(f64v a, f64v b) { return a < b ? a : b; }
static inline f32v f32_max(f32v a, f32v b) { return a > b ? a : b; }
static inline f64v f64_sqrt(f64v x) { return sqrt(x); }
#endif

/* A bit for each lane that is above zero. */
#if defined(PCACORE_AVX512)
#define f64_positive(x) _mm512_cmp_pd_mask(x, f64_splat(0), _CMP_GT_OQ)
#define f32_positive(x) _mm512_cmp_ps_mask(x, f32_splat(0), _CMP_GT_OQ)
#elif defined(PCACORE_AVX2)
#define f64_positive(x) _mm256_movemask_pd((__m256d)((x) > 0))
#define f32_positive(x) _mm256_movemask_ps((__m256)((x) > 0))
#elif defined(PCACORE_NEON)
#define f64_positive(x) vaddvq_u64(vcgtzq_f64(x) & (uint64x2_t){1, 2})
#define f32_positive(x) vaddvq_u32(vcgtzq_f32(x) & (uint32x4_t){1, 2, 4, 8})
#else
#define f64_positive(x) ((x) > 0)
#define f32_positive(x) ((x) > 0)
#endif

#if defined(VECTOR_BYTES)
#define i32_to_f32(x) __builtin_convertvector(x, f32v)
typedef float f32half VECTOR(VECTOR_BYTES / 2);
#define f64_store_narrowed(p, x) (*(f32half *)(p) = __builtin_convertvector(x, f32half))
typedef int64_t i64v VECTOR(VECTOR_BYTES);
#define f64_times_sign(x, of) ((f64v)((i64v)(x) ^ ((i64v)(of) & INT64_MIN)))
#define i32_count_below(count, a, b) ((count) - ((a) < (b))) /* true lanes are -1 */
#define lowest_bit(bits) __builtin_ctzll(bits)
#else
#define i32_to_f32(x) ((float)(x))
#define f64_store_narrowed(p, x) (*(p) = (float)(x))
#define f64_times_sign(x, of) ((x) * copysign(1, of))
#define i32_count_below(count, a, b) ((count) + ((a) < (b)))
static inline int lowest_bit(uint64_t bits) {
    union { double real; uint64_t bits; } x = {(double)(bits & (0 - bits))};
    return (int)(x.bits >> 52) - 1023;
}
#endif

/* As many narrower numbers as an f64v has lanes, loaded as doubles. */
#if defined(PCACORE_AVX512)
#define f64_from_floats(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define from_integers(kind, p) _mm512_cvtepi32_pd(_mm256_cvtep##kind##_epi32(first_bytes(p)))
#elif defined(PCACORE_AVX2)
#define f64_from_floats(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define from_integers(kind, p) _mm256_cvtepi32_pd(_mm_cvtep##kind##_epi32(first_bytes(p)))
#elif defined(PCACORE_NEON)
#define f64_from_floats(p) vcvt_f64_f32(vld1_f32(p))
#define from_integers(kind, p) ((f64v){(p)[0], (p)[1]})
#else
#define f64_from_floats(p) ((double)*(p))
#define from_integers(kind, p) ((double)*(p))
#endif
#if defined(X86)
static inline __m128i load_low(const void *p, size_t bytes) {
    int32_t word;
    memcpy(&word, p, sizeof word);
    return bytes == 4 ? _mm_cvtsi32_si128(word) : bytes == 8 ? _mm_loadl_epi64(p) : _mm_loadu_si128(p);
}
#define first_bytes(p) load_low(p, sizeof *(p) * sizeof(f64v) / 8)
#endif
#define f64_from_uint8(p) from_integers(u8, p)
#define f64_from_int8(p) from_integers(i8, p)
#define f64_from_uint16(p) from_integers(u16, p)
#define f64_from_int16(p) from_integers(i16, p)

/* Right for magnitudes under 2^51. Any other sets one of the top 12 bits of a lane of `spill`. */
static inline f64v f64_from_int64(const int64_t *p, u64v *spill) {
    union { u64v bits; f64v real; } x;
    memcpy(&x, p, sizeof x);
    x.bits += 1ull << 51;
    *spill |= x.bits;
    x.bits |= 0x4330000000000000ull;
    return x.real - 0x1.8p52;
}

/* Transpose as many vectors as one has lanes, by swapping ever smaller blocks. */
#if defined(__clang__)
#define shuffle(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define shuffle(a, b, ...) __builtin_shuffle(a, b, (i64v){__VA_ARGS__})
#endif
#define pick(j, h, n, up) ((j & h ? n + j - h : j) + up * h)
#if VECTOR_BYTES == 64
#define picks(h, up) pick(0, h, 8, up), pick(1, h, 8, up), pick(2, h, 8, up), pick(3, h, 8, up), \
                     pick(4, h, 8, up), pick(5, h, 8, up), pick(6, h, 8, up), pick(7, h, 8, up)
#elif VECTOR_BYTES == 32
#define picks(h, up) pick(0, h, 4, up), pick(1, h, 4, up), pick(2, h, 4, up), pick(3, h, 4, up)
#else
#define picks(h, up) pick(0, h, 2, up), pick(1, h, 2, up)
#endif
#define swap_blocks(rows, h)                                     \
    for (int i = 0; i < VECTOR_BYTES / 8; i++)                   \
        if (!(i & h)) {                                          \
            f64v a = rows[i], b = rows[i + h];                   \
            rows[i] = shuffle(a, b, picks(h, 0));                \
            rows[i + h] = shuffle(a, b, picks(h, 1));            \
        }

static forced_inline void f64_transpose(f64v *rows) {
    (void)rows;
#if VECTOR_BYTES >= 64
    swap_blocks(rows, 4)
#endif
#if VECTOR_BYTES >= 32
    swap_blocks(rows, 2)
#endif
#if VECTOR_BYTES >= 16
    swap_blocks(rows, 1)
#endif
}

/* In every lane, swap the second 32 bits of a with the first of b. */
static forced_inline void transpose_halves(f64v *a, f64v *b) {
#if defined(VECTOR_BYTES)
    u64v x = (u64v)*a, y = (u64v)*b;
    *a = (f64v)((x & 0xffffffffu) | y << 32);
    *b = (f64v)(x >> 32 | (y & ~0xffffffffull));
#else
    char second[4];
    memcpy(second, (char *)a + 4, 4);
    memcpy((char *)a + 4, b, 4);
    memcpy(b, second, 4);
#endif
}

/* 2 to the power n, where `shifted` is the integer n plus 1.5 times 2^52 (2^23 in float32). */
static inline f64v f64_power_of_two(f64v shifted) {
    union { f64v real; u64v bits; } x = {shifted};
    x.bits = (x.bits + 1023) << 52;
    return x.real;
}
static inline f32v f32_power_of_two(f32v shifted) {
    union { f32v real; u32v bits; } x = {shifted};
    x.bits = (x.bits + 127) << 23;
    return x.real;
}

/* Half h of x as doubles. A scalar is its own first half. */
#if defined(PCACORE_AVX512)
#define f32_half(x, h) _mm512_cvtps_pd(_mm512_extractf32x8_ps((__m512)(x), h))
#define i32_half(x, h) _mm512_cvtepi32_pd(_mm512_extracti32x8_epi32((__m512i)(x), h))
#elif defined(PCACORE_AVX2)
#define f32_half(x, h) _mm256_cvtps_pd(_mm256_extractf128_ps((__m256)(x), h))
#define i32_half(x, h) _mm256_cvtepi32_pd(_mm256_extractf128_si256((__m256i)(x), h))
#elif defined(PCACORE_NEON)
#define f32_half(x, h) vcvt_f64_f32(h ? vget_high_f32((float32x4_t)(x)) : vget_low_f32((float32x4_t)(x)))
#define i32_half(x, h) vcvtq_f64_s64(h ? vmovl_high_s32((int32x4_t)(x)) : vmovl_s32(vget_low_s32((int32x4_t)(x))))
#else
#define f32_half(x, h) (x)
#define i32_half(x, h) (x)
#endif

static inline void add_halves(double *totals, f64v low, f64v high) {
    ((f64v *)totals)[0] += low;
    if (sizeof(f32v) > sizeof(float)) ((f64v *)totals)[1] += high;
}
static inline f64v f32_folded(f32v x) {
    f64v sum = f32_half(x, 0);
    if (sizeof x > sizeof(float)) sum += f32_half(x, 1);
    return sum;
}
static inline void f32_add_widened(double *t, f32v x) { add_halves(t, f32_half(x, 0), f32_half(x, 1)); }
static inline void i32_add_widened(double *t, i32v x) { add_halves(t, i32_half(x, 0), i32_half(x, 1)); }

/* On x86, assembly stops GCC from copying or spilling the sums of a full tile. */
#if defined(X86)
#define multiply_add(suffix, sum, a, b) \
    __asm__("vfmadd231p" #suffix " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif defined(PCACORE_NEON)
#define multiply_add(suffix, sum, a, b) sum = fused_##suffix(sum, a, b)
#define fused_d vfmaq_f64
#define fused_s vfmaq_f32
#else
#define multiply_add(suffix, sum, a, b) sum += a * b
#endif
static inline f64v f64_multiply_add(f64v s, f64v a, f64v b) { multiply_add(d, s, a, b); return s; }
static inline f32v f32_multiply_add(f32v s, f32v a, f32v b) { multiply_add(s, s, a, b); return s; }

static inline i32v dot_add(i32v sum, i32v a, i32v b) {
#if defined(PCACORE_AVX512)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(b), "v"(a));
    return sum;
#elif defined(PCACORE_AVX2) && defined(__clang__)
    return sum + (i32v)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(PCACORE_AVX2)
    i32v pairs;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(pairs) : "x"(a), "xm"(b));
    return sum;
#elif defined(PCACORE_NEONDOT)
    return (i32v)vdotq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b);
#elif defined(PCACORE_NEON)
    /* Codes are bytes, so their products fit 16 bits. */
    return (i32v)vpadalq_s16((int32x4_t)sum, vmulq_s16((int16x8_t)a, (int16x8_t)b));
#else
    return sum + (int16_t)a * (int16_t)b + (int16_t)(a >> 16) * (int16_t)(b >> 16);
#endif
}

static inline i32v biased(i32v b) { return b ^ (int32_t)(DOT_BIAS * 0x01010101u); }

#endif
