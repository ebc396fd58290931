#!/bin/sh
# Fuzzes the JSON and line kernels. Usage: tests/fuzz/run_json.sh [seconds] [seed]
. "$(dirname "$0")/sanitizers.sh"

compile "-O0 -fsanitize=float-cast-overflow" jsonl lines
refuse_large_allocations
fuzz_both_paths tests.fuzz.json_files
