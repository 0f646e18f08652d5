#!/usr/bin/env bash
# Builds the bridge for iPhones and for the simulator, and puts it into the Swift
# package and the Flutter plugin as an XCFramework.
#
# usage: scripts/package-ios.sh [--only] [FEATURE]...
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

[[ $OSTYPE == darwin* ]] || fail "the iOS package needs Xcode, which runs on macOS only"
# The command line tools have an xcrun too, but no iOS SDK.
xcrun --sdk iphoneos --show-sdk-path >/dev/null 2>&1 ||
    fail "the iOS package needs Xcode; install it, then run: sudo xcode-select --switch /Applications/Xcode.app"
install_build_tools
use_second_build_folder

swift=bindings/swift
flutter=bindings/flutter/ios/agentlib_flutter
framework=AgentlibBridge.xcframework
module=agentlib_bridgeFFI
work=$CARGO_TARGET_DIR/ios

library_for() { echo "$work/$1/libagentlib_bridge.a"; }

rm -rf "$work"
for target in aarch64-apple-ios aarch64-apple-ios-sim x86_64-apple-ios; do
    [[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target" ||
        fail "Rust's standard library for $target is missing, and rustup cannot add it"
    say "building for $target"
    IPHONEOS_DEPLOYMENT_TARGET=$(oldest_ios) cargo rustc --profile app --locked --package agentlib-bridge --lib \
        --crate-type staticlib --target "$target" --no-default-features --features "$(package_features "$@")"
    mkdir -p "$work/$target"
    scripts/rename-libraries.sh "$CARGO_TARGET_DIR/$target/app/libagentlib_bridge.a" "$(library_for "$target")"
done
library=$(library_for aarch64-apple-ios)

rm -rf "${swift:?}/$framework" "$swift/Sources/AgentlibBridge"
rm -rf "${flutter:?}/$framework" "$flutter/Sources/agentlib_flutter/Shared"
# Xcode merges the headers of all an app's XCFrameworks, so a module map at the top would clash with another's.
mkdir -p "$work/headers/$module" "$swift/Sources/AgentlibBridge"
scripts/generate-bindings.sh "$work/generated" "$library"
cp "$work/generated/swift/$module.h" "$work/headers/$module"
printf 'module %s {\n    header "%s.h"\n    export *\n}\n' "$module" "$module" >"$work/headers/$module/module.modulemap"
# A build for any simulator links both of its architectures.
lipo -create "$(library_for aarch64-apple-ios-sim)" "$(library_for x86_64-apple-ios)" -output "$work/libagentlib_bridge.a"
xcodebuild -create-xcframework -library "$library" -headers "$work/headers" \
    -library "$work/libagentlib_bridge.a" -headers "$work/headers" -output "$swift/$framework"

cp "$work"/generated/swift/*.swift "$swift/Sources/AgentlibBridge"
cp -R "$swift/$framework" "$flutter/$framework"
cp -R "$swift/Sources/Agentlib/Shared" "$flutter/Sources/agentlib_flutter/Shared"
say "the Swift package is in $swift, and the Flutter plugin in ${flutter%/ios/*}"
