#!/bin/sh
# Fuzzes the image kernels. Usage: tests/fuzz/run_vision.sh [seconds] [seed]
. "$(dirname "$0")/sanitizers.sh"

compile "-O1" pixels
fuzz_both_paths tests.fuzz.vision
