#!/usr/bin/env bash
# Builds the cycle model's static program over our own pass, with no CPU flags as an app builds it, and prints its path.
#
# usage: scripts/build-guest.sh aarch64|x86_64
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

use_second_build_folder
case ${1:-} in
aarch64) use_arm_toolchain ;;
# Addresses in a trace must be those of the file.
x86_64) RUSTFLAGS="-C target-feature=+crt-static -C relocation-model=static" ;;
*) fail "name an architecture: aarch64 or x86_64" ;;
esac
# These symbols tell a profile which format a kernel is for.
RUSTFLAGS+=" -C symbol-mangling-version=v0"
target=$1-unknown-linux-gnu
cargo build --quiet --release --locked --package agentlib-guest --target "$target" >&2
echo "$CARGO_TARGET_DIR/$target/release/agentlib-guest"
