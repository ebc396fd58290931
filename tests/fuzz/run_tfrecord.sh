#!/bin/sh
# Fuzzes the TFRecord kernels under AddressSanitizer and UBSan. Needs Linux and GCC.
# Usage, with the environment's python on the PATH: tests/fuzz/run_tfrecord.sh [seconds] [seed]
set -eu
cd "$(dirname "$0")/../.."

python=$(command -v python)
seconds=${1:-60}
seed=${2:-$$}
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

python_headers=$("$python" -c 'import sysconfig; print(sysconfig.get_paths()["include"])')
numpy_headers=$("$python" -c 'import numpy; print(numpy.get_include())')
for kernel in example framing; do
    "$python" -m cython -3 --module-name "feedline.engine.kernels.$kernel" \
        "engine/kernels/$kernel.pyx" -o "$build/$kernel.c"
    gcc -shared -fPIC -O0 -g1 -fsanitize=address,undefined,float-cast-overflow \
        -fno-sanitize-recover=all -DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION \
        -Iengine/kernels -I"$python_headers" -I"$numpy_headers" \
        "$build/$kernel.c" -o "$build/$kernel.so"
done

# The inputs are a few kilobytes, so an allocation of 32 MB means that a length was believed.
export ASAN_OPTIONS=detect_leaks=0:max_allocation_size_mb=32:quarantine_size_mb=8:malloc_context_size=0
for portable in 0 1; do
    FEEDLINE_PORTABLE_KERNELS=$portable PYTHONMALLOC=malloc \
        LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
        "$python" -m tests.fuzz.tfrecord "$build" "$((seconds / 2))" "$((seed + portable))"
done
