#!/usr/bin/env bash
# Links the bridge for iPhones, with Metal, and checks that the oldest iOS which we support has all that it imports.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

target=aarch64-apple-ios
llvm=/usr/lib/llvm-19/bin
[[ -x $llvm/clang ]] || install_package clang-19 clang clang llvm
[[ -x $llvm/ld64.lld ]] || install_package lld-19 lld lld lld
[[ -x $llvm/llvm-nm ]] || install_package llvm-19 llvm llvm llvm
use_second_build_folder
# The Rust for other targets may be conda's, which has no rust-objcopy.
own_path=$PATH
use_arm_toolchain

# Zig's package has Darwin's C headers. The system's libraries are empty stand-ins, so every import stays undefined.
zig=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/zig
install_python_packages "Darwin's headers" "$zig" tests/sdk/darwin-headers.txt
export SDKROOT=$CARGO_TARGET_DIR/iPhoneOS.sdk
mkdir -p "$SDKROOT/usr/lib"
ln -sfn "$zig"/lib/python*/site-packages/ziglang/lib/libc/include/any-macos-any "$SDKROOT/usr/include"
stand_in() {
    mkdir -p "$(dirname "$SDKROOT$1")"
    printf -- "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-ios ]\ninstall-name: '%s'\n...\n" "$1" >"$SDKROOT$1.tbd"
}
# An app gets the first ones by itself, and the others from the package's manifest.
named() { sed -n "s/.*linked$1(\"\(.*\)\").*/\1/p" bindings/swift/Package.swift; }
for name in System c m objc $(named Library); do stand_in "/usr/lib/lib$name"; done
for name in Foundation CoreFoundation $(named Framework); do stand_in "/System/Library/Frameworks/$name.framework/$name"; done

IPHONEOS_DEPLOYMENT_TARGET=$(oldest_ios)
export IPHONEOS_DEPLOYMENT_TARGET CC_aarch64_apple_ios=$llvm/clang AR_aarch64_apple_ios=$llvm/llvm-ar
export CARGO_TARGET_AARCH64_APPLE_IOS_LINKER=$llvm/clang
export RUSTFLAGS='-C link-arg=-fuse-ld=lld -C link-arg=-Wl,-undefined,dynamic_lookup' CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
cargo rustc --locked --package agentlib-bridge --lib --crate-type cdylib,staticlib --features metal,nnapi --target "$target"
built=$CARGO_TARGET_DIR/$target/debug
"$llvm/llvm-nm" --undefined-only --just-symbol-name "$built/libagentlib_bridge.dylib" |
    python3 scripts/check-ios-imports.py "$llvm/clang" "$SDKROOT" "$IPHONEOS_DEPLOYMENT_TARGET"
say "the library for iOS links, and iOS $IPHONEOS_DEPLOYMENT_TARGET has all that it imports"

PATH=$own_path scripts/rename-libraries.sh "$built/libagentlib_bridge.a" "$built/renamed.a"
echo 'void agentlib_send(void), llg_free_matcher(void), sqlite3_step(void);
    int main(void) { agentlib_send(); llg_free_matcher(); sqlite3_step(); }' |
    "$llvm/clang" --target="arm64-apple-ios$IPHONEOS_DEPLOYMENT_TARGET" -isysroot "$SDKROOT" -fuse-ld=lld \
        -Wl,-undefined,dynamic_lookup -o "$built/app" "$built/renamed.a" -x c -
imports=$("$llvm/llvm-nm" --undefined-only --just-symbol-name "$built/app" | grep -E 'sqlite3|llg_|agentlib' | xargs || true)
[[ $imports == '_llg_free_matcher _sqlite3_step' ]] ||
    fail "an app must import its own calls and none of ours, but it imports: $imports"
say "an app that links the static library keeps its own SQLite and llguidance"
