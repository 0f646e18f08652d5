#!/usr/bin/env bash
# Fuzzes a program of tests/fuzz with libFuzzer. Usage: scripts/fuzz.sh TARGET [SECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."

target=${1:?name a program of tests/fuzz/src/bin}
folder=$PWD/target/fuzz
host=$(rustc --print host-tuple)

# Coverage needs no nightly compiler. Naming the target keeps these flags from build scripts.
export RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
-Cllvm-args=-sanitizer-coverage-trace-compares"
unset CARGO_BUILD_BUILD_DIR
cargo build --release --manifest-path tests/fuzz/Cargo.toml --target-dir "$folder" --target "$host" --features link --bins

# The scripts of the tests are the seeds, whole and command by command.
mkdir -p "$folder/$target"
cat tests/it/sh/like_bash/*.txt tests/it/sh/endless.txt | sed 'p;s/; /\n/g' | split -l 1 -a 4 - "$folder/$target/seed-"
sed -i 's/⏎/\n/g' "$folder/$target"/seed-*

# As large a stack as a script's thread has.
ulimit -s 32768
"$folder/$host/release/$target" "$folder/$target" -max_total_time="${2:-600}" -max_len=2048 -timeout=5 -rss_limit_mb=1024 \
    -artifact_prefix="$folder/$target-" -print_final_stats=1
