#!/usr/bin/env bash
# Formats, analyzes and tests the Dart package against the library and the command line in
# target/release, and compiles the code in docs/dart.md. A second argument runs only
# the tests whose names hold it.
#
# usage: scripts/check-dart.sh STARTER.gguf [FILTER]
set -euo pipefail

AGENTLIB_TEST_MODEL=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

sdk=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/dart version=3.12.1
if [[ ! -x $sdk/bin/dart ]]; then
    has micromamba || fail "micromamba is needed to install Dart $version in $sdk"
    say "installing Dart $version from conda-forge in $sdk"
    micromamba create --yes --quiet --prefix "$sdk" --channel conda-forge "dart-sdk=$version"
fi
# The analyzer reads this file, which the package leaves out.
[[ -f $sdk/version ]] || echo "$version" >"$sdk/version"
PATH=$sdk/bin:$PATH
has openssl || install_package openssl openssl openssl openssl

suffix=so
[[ $OSTYPE != darwin* ]] || suffix=dylib
export AGENTLIB_TEST_MODEL AGENTLIB_TEST_CLI=$root/target/release/agentlib
export AGENTLIB_LIBRARY=$root/target/release/libagentlib_bridge.$suffix
for built in "$AGENTLIB_LIBRARY" "$AGENTLIB_TEST_CLI"; do
    [[ -f $built ]] || fail "$built has not been built"
done

cd bindings/dart
export DASH__SUPPRESS_ANALYTICS=true
dart pub get --offline >/dev/null
dart format --output none --set-exit-if-changed .
dart analyze --fatal-infos
awk '/^```/ { inside = /dart/; next } inside' "$root/docs/dart.md" >.dart_tool/manual.dart
dart compile kernel --verbosity error --output .dart_tool/manual.dill .dart_tool/manual.dart
dart test/main.dart "${@:2}"
