#!/usr/bin/env bash
# A rustc wrapper that adds libFuzzer's coverage to our own crates. It needs no nightly compiler.
# Other crates go without, so they build and run faster, and the counts are about our code.
[[ ${CARGO_PKG_NAME:-} == agentlib* ]] || exec "$@"
exec "$@" -Cdebug-assertions -Coverflow-checks -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-{inline-8bit-counters,pc-table,trace-compares}
