#!/bin/sh
# Fuzzes the MindRecord reader. Usage: tests/fuzz/run_mindrecord.sh [seconds] [seed]
. "$(dirname "$0")/sanitizers.sh"

compile "-O0" mindrecord
refuse_large_allocations
sanitized -m tests.fuzz.mindrecord "$build" "$seconds" "$seed"
