#!/usr/bin/env bash
# Prints the size of the stripped library for arm64 Linux, linked as for Android, in MB, for each set of features.
#
# usage: scripts/measure-sizes.sh [FEATURES]...
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

(($#)) || set -- "" tuned tuned,shell,cloud,mcp,skills,uniffi default default,candle default,nnapi default,llama-variants
install_build_tools
use_second_build_folder
use_arm_toolchain
# The NDK's linker, with the options of bindings/build.rs. Linux cannot load the result.
lld=$(rustc --print target-libdir)/../bin/gcc-ld
export RUSTFLAGS="-C link-arg=-B$lld -C link-arg=-fuse-ld=lld -C link-arg=-Wl,--icf=all,--pack-dyn-relocs=android"
if [[ $* == *llama-variants* ]]; then
    # The newest variants need SME, which Debian 12's GCC lacks.
    has clang-19 || install_package clang-19 clang clang llvm
    export CMAKE_TOOLCHAIN_FILE=$root/scripts/clang-arm.cmake
fi
stripped=$(mktemp)
trap 'rm -f "$stripped"' EXIT

for features; do
    scripts/build-library.sh "$arm" "$features" | while read -r file; do
        aarch64-linux-gnu-strip --strip-unneeded -o "$stripped" "$file"
        wc -c <"$stripped"
    done | awk -v name="${features:-none}" '{ bytes += $1 } END { printf "%s %.1f\n", name, bytes / 1e6 }'
done
