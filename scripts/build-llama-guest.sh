#!/usr/bin/env bash
# Builds the cycle model's static llama.cpp program for one core, and prints its path.
#
# usage: scripts/build-llama-guest.sh neoverse-n1|neoverse-n2|neoverse-v2|avx2
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

core=${1:-}
case $core in
neoverse-n1 | neoverse-n2 | neoverse-v2)
    family=arm target=(--target=aarch64-linux-gnu) options=()
    # With 128-bit SVE it has the same products, and loses the tiles of its attention in prefill.
    cpu_flags=-mcpu=$core+nosve
    use_arm_toolchain
    ;;
avx2)
    family=x86 target=() options=(-DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19)
    options+=(-DGGML_{SSE42,AVX,AVX2,BMI2,F16C,FMA}"=ON")
    cpu_flags=
    ;;
*) fail "name a core: neoverse-n1, neoverse-n2, neoverse-v2 or avx2" ;;
esac
install_build_tools
has clang-19 || install_package clang-19 clang19 clang19 llvm@19
has jq || install_package jq jq jq jq

read -r version manifest < <(cargo metadata --locked --format-version 1 |
    jq -r '.packages[] | select(.name == "llama-cpp-sys-2") | "\(.version) \(.manifest_path)"')
sources=${manifest%/*}/llama.cpp
folder=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/cycles/llama-$version
if [[ $family == arm ]]; then
    # CMake remembers the file's path, and the build outlasts a checkout.
    install -D -m 644 scripts/clang-arm.cmake "$folder/clang-arm.cmake"
    options+=("-DCMAKE_TOOLCHAIN_FILE=$folder/clang-arm.cmake")
fi
options+=(-DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF -DGGML_{NATIVE,OPENMP,CCACHE}"=OFF")
options+=(-DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}"=OFF")

# One target, in a folder of its own. CMake builds again only what its options change.
build() {
    local output=$folder/$1 library=$2 flags=$3
    mkdir -p "$output"
    [[ -f $output/log ]] || say "building $library for $1, which takes some minutes the first time"
    {
        cmake -S "$sources" -B "$output" "${options[@]}" "-DCMAKE_C_FLAGS=$flags" "-DCMAKE_CXX_FLAGS=$flags" &&
            cmake --build "$output" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$library/fast"
    } >"$output/log" 2>&1 || fail "cannot build $library; see $output/log"
}

# Only the kernels depend on the core.
for library in ggml-base ggml llama; do build "$family" "$library" ""; done
build "$core" ggml-cpu "$cpu_flags"

guest=$folder/$core/guest
clang-19 "${target[@]}" -O2 -Wall -Wextra -Werror -I "$sources/include" -I "$sources/ggml/include" \
    -c benches/cycles/guest/llama.c -o "$guest.o"
clang++-19 "${target[@]}" -static -Wl,--no-warnings "$guest.o" "$folder/$family/src/libllama.a" "$folder/$family/ggml/src/libggml.a" \
    "$folder/$core/ggml/src/libggml-cpu.a" "$folder/$family/ggml/src/libggml-base.a" -o "$guest"
echo "$guest"
