# Sourced by each run_*.sh, to build and run kernels under AddressSanitizer and UBSan.
# Needs Linux and GCC. It uses $PYTHON, or else the python on the PATH.
set -eu
cd "$(dirname "$0")/../.."

python=${PYTHON:-python}
seconds=${1:-60}
seed=${2:-$$}
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
export ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=16:malloc_context_size=0

# compile "GCC FLAGS" KERNEL...
compile() {
    flags=$1
    shift
    python_headers=$("$python" -c 'import sysconfig; print(sysconfig.get_paths()["include"])')
    numpy_headers=$("$python" -c 'import numpy; print(numpy.get_include())')
    for kernel; do
        "$python" -m cython -3 --module-name "feedline.engine.kernels.$kernel" \
            "engine/kernels/$kernel.pyx" -o "$build/$kernel.c"
        gcc -shared -fPIC -g1 -fsanitize=address,undefined $flags -fno-sanitize-recover=all \
            -DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION \
            -Iengine/kernels -I"$python_headers" -I"$numpy_headers" \
            "$build/$kernel.c" -o "$build/$kernel.so"
    done
}

# The inputs are a few kilobytes, and Feedline's one large allocation is 30 MB, so any larger one
# means that a size was believed.
refuse_large_allocations() {
    ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=32
}

# sanitized PYTHON_ARGUMENT...
sanitized() {
    PYTHONMALLOC=malloc \
        LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
        "$python" "$@"
}

# Gives a fuzzer half the time with the CPU's vector instructions, and half without.
fuzz_both_paths() {
    for portable in 0 1; do
        export FEEDLINE_PORTABLE_KERNELS=$portable
        sanitized -m "$1" "$build" "$((seconds / 2))" "$((seed + portable))"
    done
}
