#!/bin/sh
# Fuzzes the TFRecord kernels. Usage: tests/fuzz/run_tfrecord.sh [seconds] [seed]
. "$(dirname "$0")/sanitizers.sh"

compile "-O0 -fsanitize=float-cast-overflow" example framing
refuse_large_allocations
fuzz_both_paths tests.fuzz.tfrecord
