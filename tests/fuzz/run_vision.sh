#!/bin/sh
# Fuzzes the image kernels under AddressSanitizer and UBSan. Needs Linux and GCC.
# Usage: tests/fuzz/run_vision.sh [seconds] [seed]
set -eu
cd "$(dirname "$0")/../.."

python=${PYTHON:-.venv/bin/python}
seconds=${1:-60}
seed=${2:-$$}
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

python_headers=$("$python" -c 'import sysconfig; print(sysconfig.get_paths()["include"])')
numpy_headers=$("$python" -c 'import numpy; print(numpy.get_include())')
for kernel in pixels colour; do
    "$python" -m cython -3 --module-name "feedline.engine.kernels.$kernel" \
        "engine/kernels/$kernel.pyx" -o "$build/$kernel.c"
    gcc -shared -fPIC -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
        -DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION \
        -Iengine/kernels -I"$python_headers" -I"$numpy_headers" \
        "$build/$kernel.c" -o "$build/$kernel.so"
done

export ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=16:malloc_context_size=0
for portable in 0 1; do
    FEEDLINE_PORTABLE_KERNELS=$portable PYTHONMALLOC=malloc \
        LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
        "$python" -m tests.fuzz.vision "$build" "$((seconds / 2))" "$((seed + portable))"
done
