#!/usr/bin/env bash
# Fuzzes a program of tests/fuzz with libFuzzer. Usage: scripts/fuzz.sh TARGET [SECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."

target=${1:?name a program of tests/fuzz/src/bin}
folder=$PWD/target/fuzz

unset CARGO_BUILD_BUILD_DIR RUSTFLAGS
RUSTC_WRAPPER=$PWD/tests/fuzz/instrument.sh cargo build --profile fuzz --manifest-path tests/fuzz/Cargo.toml \
    --target-dir "$folder" --features link --bin "$target"

mkdir -p "$folder/$target"
python3 tests/fuzz/seed.py "$target" "$folder/$target"
case $target in
cache_files | sh_awk) bytes=512 ;;
sh_pattern) bytes=128 ;;
gguf | push | stored_state) bytes=16384 ;;
*) bytes=2048 ;;
esac

# Some targets write files for each input, so those stay in memory where they can.
[[ -d /dev/shm ]] && export TMPDIR=/dev/shm
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

# As large a stack as a script's thread has.
ulimit -s 32768
"$folder/fuzz/$target" "$folder/$target" -max_total_time="${2:-600}" -max_len="$bytes" -len_control=0 -timeout=10 \
    -rss_limit_mb=1024 -artifact_prefix="$folder/$target-" -print_final_stats=1
