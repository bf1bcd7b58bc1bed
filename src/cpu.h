/* Which instruction sets this CPU and operating system can run. Compiled without any of them. */
#ifndef PCACORE_CPU_H
#define PCACORE_CPU_H

enum { HAS_AVX2 = 1, HAS_AVX512 = 2, HAS_NEON = 4, HAS_NEONDOT = 8 };

#if defined(PCACORE_VECTORS) && defined(__x86_64__)
#include <cpuid.h>

static int all_set(unsigned value, unsigned bits) { return (value & bits) == bits; }

static int cpu_features(void) {
    unsigned a, b, c, d, saved_registers;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !all_set(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
    __asm__("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
    if (!all_set(saved_registers, 0x06)) return 0;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !all_set(b, bit_AVX2)) return 0;
    if (all_set(saved_registers, 0xe0) && all_set(c, bit_AVX512VNNI) &&
        all_set(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return HAS_AVX2 | HAS_AVX512;
    return HAS_AVX2;
}

#elif defined(PCACORE_VECTORS) && defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static int cpu_features(void) {
    const unsigned long dot_product = 1ul << 20; /* HWCAP_ASIMDDP */
    return HAS_NEON | (getauxval(AT_HWCAP) & dot_product ? HAS_NEONDOT : 0);
}

#elif defined(PCACORE_VECTORS) && defined(__aarch64__) && defined(__APPLE__)
static int cpu_features(void) { return HAS_NEON | HAS_NEONDOT; } /* true of every Arm Mac */

#elif defined(PCACORE_VECTORS) && defined(__aarch64__)
static int cpu_features(void) { return HAS_NEON; }

#else
static int cpu_features(void) { return 0; }
#endif

#endif
