#!/usr/bin/env bash
# Writes OUTPUT/kotlin, OUTPUT/swift and OUTPUT/agentlib.h. The library may be for any target, and must not be stripped.
#
# usage: scripts/generate-bindings.sh OUTPUT [LIBRARY]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
mkdir -p "${1:?name a folder for the output}"
output=$(cd "$1" && pwd)
library=${2:-$root/target/release/libagentlib_bridge.so}
[[ $library == /* ]] || library=$PWD/$library
cd "$root"
# shellcheck source=scripts/install.sh
source scripts/install.sh

cargo_generator run -- "$output" "$library"
