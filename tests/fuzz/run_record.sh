#!/bin/sh
# Fuzzes the Record reader. Usage: tests/fuzz/run_record.sh [seconds] [seed]
. "$(dirname "$0")/sanitizers.sh"

compile "-O0" pages
refuse_large_allocations
sanitized -m tests.fuzz.record_format "$build" "$seconds" "$seed"
