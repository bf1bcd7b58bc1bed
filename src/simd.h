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

#include <stdint.h>
#include <string.h>

#if defined(PCACORE_AVX512)
#include <immintrin.h>
#define VECTOR_BYTES 64
enum { STRIP_BYTES = 64, TILE_ROWS = 8, TILE_STRIPS = 3, DOT_BIAS = 128 };
typedef int8_t code_t;
#elif defined(PCACORE_AVX2)
#include <immintrin.h>
#define VECTOR_BYTES 32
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
typedef double f64wide VECTOR(2 * VECTOR_BYTES);
#define widened(x) __builtin_convertvector(x, f64wide)
#define prefetch(address) __builtin_prefetch(address)
#else
typedef double f64v;
typedef float f32v;
typedef int32_t i32v;
typedef double f64wide;
#define widened(x) ((double)(x))
#define prefetch(address) ((void)(address))
#endif

enum {
    DOT_DEPTH = sizeof(int32_t) / sizeof(code_t),
    TILE_VECTORS = TILE_STRIPS * STRIP_BYTES / sizeof(f32v)
};

static inline f64v f64_splat(double x) { return x - (f64v){0}; }
static inline f32v f32_splat(float x) { return x - (f32v){0}; }
static inline i32v i32_splat(int32_t x) { return x - (i32v){0}; }

static inline void f32_add_widened(double *totals, f32v x) { *(f64wide *)totals += widened(x); }
static inline void i32_add_widened(double *totals, i32v x) { *(f64wide *)totals += widened(x); }

/* On x86, assembly stops GCC from copying or spilling the sums of a full tile. */
static inline i32v dot_add(i32v sum, i32v a, i32v b) {
#if defined(PCACORE_AVX512)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(b), "v"(a));
    return sum;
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
