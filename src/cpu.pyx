"""The CPU check. It must run before a module built for a newer CPU is imported."""

cdef extern from "cpu.h":
    enum:
        HAS_AVX2, HAS_AVX512, HAS_NEON, HAS_NEONDOT
    int cpu_features()


def instruction_sets():
    """Return the names of the instruction sets that this machine runs, fastest first."""
    cdef int features = cpu_features()
    flags = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "neondot": HAS_NEONDOT, "neon": HAS_NEON}
    return tuple([name for name, flag in flags.items() if features & flag] + ["portable"])
