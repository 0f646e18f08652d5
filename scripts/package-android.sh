#!/usr/bin/env bash
# Builds the native library for arm64 phones and the x86-64 emulator, and its Kotlin bindings. They go
# to bindings/kotlin/generated, where the Gradle module and the Flutter plugin find them.
#
# usage: scripts/package-android.sh [--only] [FEATURE]...
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

# The minSdk of the Gradle module and the plugin.
api=26
output=bindings/kotlin/generated
features=$(package_features "$@")
# Linked in, llama.cpp would be for the oldest Arm core alone, and a missing GPU driver would fail the whole library.
[[ ! $features =~ llama|vulkan|opencl|bench ]] || features+=,llama-variants
# The NDK has Vulkan 1.1 from then on.
llama_api=$api
[[ $features != *vulkan* ]] || llama_api=28

# The NDK that the environment names, or else the newest in the SDK.
find_ndk() {
    local sdk named=${ANDROID_NDK_HOME:-${ANDROID_NDK_ROOT:-${ANDROID_NDK:-}}}
    if [[ -n $named ]]; then
        echo "$named"
        return
    fi
    for sdk in "${ANDROID_HOME:-}" "${ANDROID_SDK_ROOT:-}" "$HOME/Android/Sdk" "$HOME/Library/Android/sdk"; do
        [[ -n $sdk ]] && compgen -G "$sdk/ndk/[0-9]*" | sort -V | tail -n 1 && return
    done
    true
}

ndk=$(find_ndk)
[[ -n $ndk ]] ||
    fail "the Android NDK is missing; install it with Android Studio's SDK Manager, or set ANDROID_NDK_HOME to it"
tools=$(echo "$ndk"/toolchains/llvm/prebuilt/*/bin)
[[ -x $tools/aarch64-linux-android$api-clang ]] ||
    fail "$ndk is not an Android NDK with a compiler for API $api; set ANDROID_NDK_HOME to one"

has cargo || fail "Rust 1.93 or later is needed; see https://rustup.rs"
[[ $features != *llama* ]] || install_build_tools
use_second_build_folder
# llama.cpp's build reads these.
export LDFLAGS="${LDFLAGS:-} -Wl,-z,max-page-size=16384" ANDROID_NDK=$ndk ANDROID_API_LEVEL=$llama_api

# The last package stays whole until this one is.
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

for pair in aarch64-linux-android:arm64-v8a x86_64-linux-android:x86_64; do
    target=${pair%:*} folder=$staging/jniLibs/${pair#*:}
    [[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target" ||
        fail "Rust's standard library for $target is missing, and rustup cannot add it"

    say "building for $target"
    name=${target//-/_} clang=$tools/$target$api-clang
    env "CC_$name=$clang" "CXX_$name=$clang++" "AR_$name=$tools/llvm-ar" \
        "CARGO_TARGET_$(tr '[:lower:]' '[:upper:]' <<<"$name")_LINKER=$clang" \
        scripts/build-library.sh "$target" "$features" >"$staging/built"
    built=$(head -n 1 "$staging/built")

    # The generator reads symbols that stripping removes.
    [[ -d $staging/kotlin ]] || scripts/generate-bindings.sh "$staging" "$built"

    mkdir -p "$folder"
    while read -r file; do
        "$tools/llvm-strip" --strip-unneeded -o "$folder/${file##*/}" "$file"
    done <"$staging/built"
    # llama.cpp needs the C++ library, which Android does not supply.
    if [[ $("$tools/llvm-readelf" --dynamic "$folder"/*.so) == *libc++_shared.so* ]]; then
        "$tools/llvm-strip" --strip-unneeded -o "$folder/libc++_shared.so" \
            "$tools/../sysroot/usr/lib/$target/libc++_shared.so"
    fi
    for file in "$folder"/*.so; do
        READELF=$tools/llvm-readelf scripts/check-alignment.sh "$file"
    done
done

rm -rf "$output"
mkdir -p "$output"
mv "$staging/kotlin" "$staging/jniLibs" "$output"
wc -c "$output"/jniLibs/*/*.so
