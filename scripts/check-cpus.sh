#!/usr/bin/env bash
# Tests the kernels, the starter model and Granite as an app builds them, with no CPU flags: on this
# machine, and on three emulated Arm cores. Native flags would hide a fault in the dispatch.
#
# usage: scripts/check-cpus.sh STARTER.gguf GRANITE.gguf AGENTLIB-BENCH
set -euo pipefail

export AGENTLIB_TEST_MODEL=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

bench=$3 packed=$(mktemp -d)
trap 'rm -rf "$packed"' EXIT
export AGENTLIB_TEST_PACKED_GRANITE=$packed/granite.gguf
ln -s "$2" "$AGENTLIB_TEST_PACKED_GRANITE"

# Packing takes minutes under emulation, so this machine does it.
pack() { "$bench" pack --model "$AGENTLIB_TEST_PACKED_GRANITE" "$@"; }

use_second_build_folder
# Only the engine needs to be fast here.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0
build=(--release --locked --package agentlib-inference --package agentlib-pass --features agentlib-inference/tuned)
build+=(--config profile.release.package.agentlib-pass.opt-level=3 --config profile.release.package.agentlib-inference.opt-level=1)

pack
cargo test "${build[@]}" --lib --test answers -- --include-ignored

if [[ $OSTYPE != linux* ]]; then
    say "the Arm cores are emulated on Linux only"
    exit
fi
use_arm_toolchain
has qemu-aarch64 || install_package qemu-user qemu-user qemu-user qemu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
cargo clippy "${build[@]}" --target "$arm" --lib --tests -- -D warnings
for core in cortex-a53:neon:plain cortex-a76:dotprod:dot max:i8mm:matrix; do
    IFS=: read -r cpu kernels layout <<<"$core"
    say "testing on $cpu"
    pack --layout "$layout"
    QEMU_CPU=$cpu AGENTLIB_EXPECT_KERNELS=$kernels cargo test "${build[@]}" --target "$arm" --lib --test answers -- --include-ignored
done
