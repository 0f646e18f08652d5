#!/usr/bin/env bash
# Builds and runs the cycle model. `--help` lists its options.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/install.sh
source "$root/scripts/install.sh"

[[ $OSTYPE == linux* ]] || fail "the Arm cores are emulated on Linux only"
install_cycle_model_tools
program=$(
    cd "$root"
    use_second_build_folder
    cargo build --quiet --release --locked --package agentlib-cycles >&2 && echo "$CARGO_TARGET_DIR/release/agentlib-cycles"
)
AGENTLIB_CHECKOUT=$root exec "$program" "$@"
