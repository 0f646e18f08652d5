#!/usr/bin/env bash
# Builds agentlib-bench as a static arm64 program, which an Android phone runs from its shell, and
# prints its path. Its llama.cpp has the kernels for dot products, or for i8mm too.
#
# usage: scripts/build-arm64.sh [dotprod|i8mm]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

install_build_tools
use_second_build_folder
use_arm_toolchain
export AGENTLIB_ARM_ARCH=armv8.2-a+dotprod+fp16
case ${1:-dotprod} in
dotprod) ;;
# Cargo would not build llama.cpp again for that variable.
i8mm) AGENTLIB_ARM_ARCH+=+i8mm CARGO_TARGET_DIR+=/i8mm ;;
*) fail "name the instructions: dotprod or i8mm" ;;
esac
export CMAKE_TOOLCHAIN_FILE=$root/scripts/arm64.cmake
cargo build --release --locked --package agentlib-bench --no-default-features --features static --target "$arm" >&2
echo "$CARGO_TARGET_DIR/$arm/release/agentlib-bench"
