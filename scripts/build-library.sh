#!/usr/bin/env bash
# Builds the bridge as an app ships it. Prints its path, and then those of the llama.cpp libraries that go with it.
#
# usage: scripts/build-library.sh TARGET FEATURES
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
# SQLite keeps its full-text search whether or not anything asks for it.
[[ $2 =~ default|search|memory ]] || export TARGET_CFLAGS="${TARGET_CFLAGS:-} -USQLITE_ENABLE_FTS5"
# Only with this one type of crate does cargo optimize across crates.
# Code that is outlined on Arm gets 28 bytes of unwinding tables, which LLVM does not count against the saving.
messages=$(cargo rustc --profile app --locked --package agentlib-bridge --lib --crate-type cdylib \
    --message-format json-render-diagnostics --target "$1" --no-default-features --features "$2" \
    -- -C llvm-args=-outliner-benefit-threshold=28)
echo "${CARGO_TARGET_DIR:-$PWD/target}/$1/app/libagentlib_bridge.so"

llama=$(sed -n 's|.*"out_dir":"\([^"]*/llama-cpp-sys-2-[^"]*\)".*|\1|p' <<<"$messages")
[[ -z $llama ]] || find "$llama/lib" "$llama/backends" -maxdepth 1 -name '*.so' 2>/dev/null || true
