#!/bin/sh
# Fuzzes the kernel for Parquet's numbers. Usage: tests/fuzz/run_parquet.sh [seconds] [seed]
. "$(dirname "$0")/sanitizers.sh"

compile "-O1" parquet
fuzz_both_paths tests.fuzz.parquet
