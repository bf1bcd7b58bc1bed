#!/usr/bin/env bash
# Run the tests with AddressSanitizer, UndefinedBehaviorSanitizer and Cython's bounds checks.
#
#     [PCACORE_ISA=avx2] tools/sanitize.sh [PYTEST ARGUMENTS]
#
# It needs Linux and GCC. With PCACORE_ISA, only that instruction set is built and tested.
# The environment and the build stay in build/sanitize, so a rerun compiles only what changed.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

folder=$PWD/build/sanitize
[[ -d $folder/venv ]] || "${PYTHON:-python3}" -m venv "$folder/venv"
export PATH="$folder/venv/bin:$PATH"
python -m pip install --quiet --upgrade pip  # --group needs pip 25.1
pip install --quiet --group build
CC=gcc pip install --quiet --no-build-isolation ".[test]" -Cbuild-dir="$folder/meson" \
    -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Db_lundef=false \
    -Csetup-args=-Doptimization=1 -Csetup-args=-Dc_args=-g1 \
    -Csetup-args=-Dbounds_checks=true -Csetup-args=-Donly_isa="${PCACORE_ISA:-}"

# Python is not built with the sanitizer, which must load first and find C++'s runtime for SciPy.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export LD_PRELOAD
export PYTHONMALLOC=malloc  # so that small objects are guarded too
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
if [[ -n ${PCACORE_ISA:-} ]]; then  # these two switch to a set that was not built
    set -- --deselect tests/test_info.py::test_the_environment_picks \
        --deselect tests/test_saving.py::test_an_index_is_rebuilt "$@"
fi
# The default capture would swallow the report of a process that stops.
pytest --capture=sys "$@"
