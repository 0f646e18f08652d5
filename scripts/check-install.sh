#!/usr/bin/env bash
# Gets the last commit as a stranger would, in each way, and runs the README's request with it.
#
# usage: scripts/check-install.sh [git|crates|library]…
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/install.sh
source "$root/scripts/install.sh"

install_build_tools
# Outside the checkout, whose Cargo settings would hide a fault.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CARGO_TARGET_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/install
unset CARGO_BUILD_BUILD_DIR RUSTC_WRAPPER RUSTFLAGS

add_a_note() {
    "$1/bin/agentlib" run --model granite-4.0-350m --workspace "$1/notes" --data-dir "$1/data" \
        "Write down that the tyres need air"
    grep -qi "tyres need air" "$1/notes/notes.md" || fail "the note is missing"
}

from_git() {
    cargo install --git "file://$root" agentlib --root git
    add_a_note git
}

from_crates() {
    git clone --quiet "$root" clone
    # Cargo takes a version never to change, and would verify with what it unpacked and built for an earlier commit.
    rm -rf "${CARGO_HOME:-$HOME/.cargo}"/registry/src/-*/agentlib-* "$CARGO_TARGET_DIR"/debug/.fingerprint/agentlib-*
    # Each crate is built once to verify it, which needs no speed.
    (cd clone && LLAMA_LIB_PROFILE=None CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 cargo package --workspace)
    local id name version patches=()
    for name in agentlib{,-core,-inference,-models,-pass,-providers,-shell}; do
        id=$(cd clone && cargo pkgid "$name")
        version=${id##*[@#]}
        tar -xf "$CARGO_TARGET_DIR/package/$name-$version.crate" --touch
        [[ $name == agentlib ]] || patches+=(--config "patch.crates-io.$name.path='$scratch/$name-$version'")
    done
    cargo install --path "agentlib-$version" "${patches[@]}" --root crates
    add_a_note crates
}

from_library() {
    mkdir -p app/src
    printf '[package]\nname = "app"\nedition = "2024"\n' >app/Cargo.toml
    code_in toml README.md | sed "s|\"URL\"|\"file://$root\"|" >>app/Cargo.toml
    code_in rust,no_run README.md >app/src/main.rs
    cd app
    ! cargo tree --prefix none | grep -E '^(cmake|llama-cpp)' || fail "the library needs cmake"
    CMAKE=false cargo run --release | tee answer
    grep -qi sunny answer || fail "the answer is not the tool's"
}

(($#)) || set -- git crates library
for way; do
    say "installing by $way"
    ("from_$way")
done
