#!/usr/bin/env bash
# Builds agentlib-bench as a static arm64 program, which an Android phone runs from its shell, and
# prints its path. Its llama.cpp has the dot-product kernels.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

install_build_tools
use_second_build_folder
use_arm_toolchain
export CMAKE_TOOLCHAIN_FILE=$root/scripts/arm64.cmake
cargo build --release --locked --package agentlib-bench --no-default-features --features static --target "$arm" >&2
echo "$CARGO_TARGET_DIR/$arm/release/agentlib-bench"
