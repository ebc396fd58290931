#!/usr/bin/env bash
# Fuzzes the Record reader under AddressSanitizer and UBSan. Needs Linux and GCC.
# Usage: tests/fuzz/run_record.sh [seconds] [seed]
set -euo pipefail
cd "$(dirname "$0")/../.."

python=${PYTHON:-.venv/bin/python}
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

python_headers=$("$python" -c 'import sysconfig; print(sysconfig.get_paths()["include"])')
"$python" -m cython -3 --module-name feedline.engine.kernels.pages engine/kernels/pages.pyx \
    -o "$build/pages.c"
gcc -shared -fPIC -O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
    -Iengine/kernels -I"$python_headers" "$build/pages.c" -o "$build/pages.so"

# The inputs are a few kilobytes, and Feedline's one large allocation is 30 MB, so any larger one
# means that a size was believed.
export ASAN_OPTIONS=detect_leaks=0:max_allocation_size_mb=32:quarantine_size_mb=8:malloc_context_size=0
PYTHONMALLOC=malloc \
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
    "$python" -m tests.fuzz.record_format "$build" "${1:-60}" "${2:-$RANDOM}"
