#!/usr/bin/env bash
# Lints each crate with each of its features alone, or only the features that are named.
#
# usage: scripts/check-features.sh [CRATE/FEATURE]…
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

install_build_tools
has jq || install_package jq jq jq jq
use_second_build_folder
# Nothing is run, so llama.cpp need not be optimized.
export LLAMA_LIB_PROFILE=None CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

features=("$@")
if (($# == 0)); then
    list='.packages[] | "\(.name)/\("", (.features | keys[]))"'
    read -ra features <<<"$(cargo metadata --locked --no-deps --format-version 1 | jq -r "$list" | tr '\n' ' ')"
fi
for feature in "${features[@]}"; do
    say "checking $feature"
    (
        [[ $feature != */vulkan ]] || install_vulkan
        [[ $feature != */opencl ]] || install_opencl
        # llama-cpp-sys-2 leaves dangling links to its shared libraries, and fails on them when it runs again.
        rm -f "$CARGO_TARGET_DIR"/debug/{,deps/,examples/}lib{ggml,ggml-base,llama}.so
        cargo clippy --quiet --locked --package "${feature%/*}" --no-default-features --features "${feature#*/}" -- -D warnings
    )
done
