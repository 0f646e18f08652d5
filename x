#!/usr/bin/env bash
# Builds and runs agentlib, and first installs what that needs.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
programs=$root/target/release
starter=smollm2-135m

# One profile, one feature set and one set of flags, so that llama.cpp is built once.
export RUSTFLAGS="-C target-cpu=native"
export CARGO_TARGET_DIR=$root/target RUSTC_WRAPPER=${RUSTC_WRAPPER:-$root/scripts/rustc-wrapper.sh}
everything=(--release --workspace --locked --features "agentlib/nnapi,agentlib-bridge/bench")

# shellcheck source=scripts/install.sh
source "$root/scripts/install.sh"

in_root() { (cd "$root" && "$@"); }

# Once all is built, a smaller program would only be a second build.
is_all_built=$root/target/all-built
are_tests_built=$root/target/tests-built

build_all() {
    install_build_tools
    local quiet=(--quiet) targets=(--bins)
    # An example turns on the features that the tests have, so what was built for those serves.
    [[ ! -e $are_tests_built ]] || targets+=(--example weather)
    if [[ ! -e $is_all_built ]]; then
        say "building agentlib and llama.cpp, which takes some minutes the first time"
        quiet=()
    fi
    in_root cargo build ${quiet[@]+"${quiet[@]}"} "${everything[@]}" "${targets[@]}" >&2
    touch "$is_all_built"
}

# Our own pass runs every model of the catalogue. A named engine, a file or a repository may need another,
# and pictures and sound need their decoders.
build_for() {
    local previous='' argument quiet=(--quiet)
    for argument; do
        case $previous=$argument in
        =transcribe | *=--image* | *=--audio* | --engine=* | --agent=* | --model=*/* | *=--engine=* | *=--agent=* | *=--model=*/* | *.gguf)
            build_all
            return
            ;;
        esac
        previous=$argument
    done
    if [[ -e $is_all_built ]]; then
        build_all
        return
    fi
    has cargo || fail "Rust 1.93 or later is needed; see https://rustup.rs"
    if [[ ! -x $programs/agentlib ]]; then
        say "building agentlib, which takes some minutes the first time. Only the model's code is optimized, until ./x build"
        quiet=()
    fi
    in_root cargo build ${quiet[@]+"${quiet[@]}"} --profile quick --locked --no-default-features --features cli,memory --bin agentlib >&2
    mkdir -p "$programs"
    [[ $programs/agentlib -ef $root/target/quick/agentlib ]] || ln -f "$root/target/quick/agentlib" "$programs"
}

pull_chat_models() {
    starter_file=$("$programs/agentlib" models pull "$starter")
    granite_file=$("$programs/agentlib" models pull granite-4.0-350m)
}

# The checks all build this, so that after one of them nothing is built again.
build_with_tests() {
    install_build_tools
    # After `build_all` this would compile all that uses tokio once more, with more features.
    in_root cargo build "${everything[@]}" --lib --bins --tests --examples
    touch "$is_all_built" "$are_tests_built"
    pull_chat_models
}

run_tests() {
    install_build_tools
    install_test_tools
    # One of its crates takes minutes on one core, and pip leaves a core idle.
    (($#)) || in_root cargo_generator build &
    install_test_peers "$root/tests/sdk/requirements.txt"
    in_root "$AGENTLIB_TEST_PYTHON" -m ruff check --no-cache --quiet scripts tests/sdk tests/fuzz
    in_root cargo fmt --all --check
    in_root cargo fmt --check --manifest-path tests/fuzz/Cargo.toml
    in_root cargo fmt --check --manifest-path bindings/generator/Cargo.toml
    # A macro declares these modules, and `cargo fmt` does not follow it.
    rustfmt --edition 2024 --check "$root"/models/src/architectures/tables/*.rs "$root"/inference/pass/src/arch/*.rs
    in_root shellcheck --external-sources x .ci/run scripts/*.sh tests/fuzz/*.sh
    build_with_tests
    wait $!
    in_root cargo clippy "${everything[@]}" --all-targets -- -D warnings
    # What an app gets with no features, and the core and the shell with no operating system under it.
    in_root cargo clippy --release --locked --no-default-features -- -D warnings
    # The tutorial's.
    in_root cargo clippy --release --locked --no-default-features --features cloud,download,memory,schemars -- -D warnings
    in_root cargo clippy --release --manifest-path tests/no_std/Cargo.toml -- -D warnings
    in_root cargo clippy --release --manifest-path tests/fuzz/Cargo.toml -- -D warnings
    in_root cargo_generator clippy -- -D warnings
    if (($#)); then
        in_root cargo test "${everything[@]}" "$@"
        return
    fi
    RUSTDOCFLAGS="-D warnings" in_root cargo doc "${everything[@]}" --no-deps
    install_cargo_deny
    in_root cargo deny --locked --workspace check licenses
    in_root cargo test "${everything[@]}"
    # These read recordings that are no part of the checkout.
    [[ ! -d $root/../shared/data ]] || in_root cargo test "${everything[@]}" --test it -- --ignored recordings:: every_recorded_case
}

check_cpus() {
    build_with_tests
    "$root/scripts/check-cpus.sh" "$starter_file" "$granite_file" "$programs/agentlib-bench"
    [[ $OSTYPE != linux* ]] || "$root/scripts/bench-arm.sh" gate
}

check_packages() {
    has jq || install_package jq jq jq jq
    build_with_tests
    local name generated=$root/target/generated
    for name in minilm-multilingual mpnet-base smolvlm-256m whisper-tiny; do
        "$programs/agentlib" models pull "$name" >/dev/null
    done
    "$root/scripts/check-targets.sh"
    "$root/scripts/generate-protocol.sh" --check
    "$root/scripts/generate-bindings.sh" "$generated"
    cmp "$generated/agentlib.h" "$root/bindings/include/agentlib.h" || fail "copy $generated/agentlib.h to bindings/include"
    # The others mostly use one core.
    "$root/scripts/check-ios.sh" &
    "$root/scripts/check-dart.sh" "$starter_file"
    "$root/scripts/check-flutter.sh"
    "$root/scripts/check-kotlin.sh" "$starter_file"
    "$root/scripts/check-swift.sh"
    wait $!
}

check_old_programs() {
    build_with_tests
    "$root/scripts/generate-bindings.sh" "$root/target/generated"
    "$root/scripts/check-old-programs.sh" "$starter_file" "${everything[@]}"
}

# Granite, the starter model, and then the 0.6B shape.
gather_models() {
    local quant shape granite
    mkdir -p "$root/target/shapes"
    # Results go by a file's name, and the starter's has the same.
    models=("$root/target/shapes/granite-q8_0.gguf")
    granite=$("$programs/agentlib" models pull granite-4.0-350m)
    ln -sf "$granite" "${models[0]}"
    for quant in q8_0 q4_0; do
        models+=("$("$programs/agentlib" models pull "$starter" --quant "$quant")")
    done
    for quant in q8_0 q4_0 q4_k_m; do
        shape=$root/target/shapes/0.6b-$quant.gguf
        [[ -f $shape ]] || "$bench" shape --quant "$quant" --output "$shape" >&2
        models+=("$shape")
    done
}

run_benchmarks() {
    [[ ${1:-} != arm ]] || exec "$root/scripts/bench-arm.sh" "${@:2}"
    build_all
    local bench=$programs/agentlib-bench model models=()
    if [[ ${1:-} == --adb ]]; then
        [[ $* == *.gguf* ]] || gather_models
        AGENTLIB_BENCH=$bench exec "$root/scripts/bench-adb.sh" "${@:2}" ${models[@]+"${models[@]}"}
    elif (($#)); then
        exec "$bench" "$@"
    fi
    gather_models
    for model in "${models[@]}"; do
        "$bench" compare --engine candle,llama --model "$model"
        echo
    done
    "$bench" turn --model "${models[0]}"
    "$bench" sh
}

case ${1:-} in
run | resume | sh | eval | embed | search | transcribe | memory | runs | models | mcp | push | wipe | doctor | completions)
    build_for "$@"
    exec "$programs/agentlib" "$@"
    ;;
build) build_all ;;
test) run_tests "${@:2}" ;;
check-cpus) check_cpus ;;
check-packages) check_packages ;;
check-release)
    check_old_programs
    "$root/scripts/check-install.sh"
    "$root/scripts/check-features.sh"
    ;;
package)
    [[ ${2:-} == android || ${2:-} == ios ]] || fail "say what to package: android or ios"
    exec "$root/scripts/package-$2.sh" "${@:3}"
    ;;
bench) run_benchmarks "${@:2}" ;;
*)
    cat >&2 <<'USAGE'
usage: ./x run [ARGS]     build and run `agentlib run`; likewise its other commands
       ./x build          the program with every engine, and the benchmarks
       ./x test [FILTER]  format, lints and tests
       ./x check-cpus     the kernels on emulated Arm cores, and their modelled cycles
       ./x check-packages the Dart, Flutter, Kotlin, Android and Swift packages
       ./x check-release  the last release's programs, each way to install, and each feature alone
       ./x bench [ARGS]   the benchmarks, or `agentlib-bench ARGS`
       ./x bench arm      modelled cycles on three Arm cores, beside llama.cpp's
       ./x bench --adb    the benchmarks on every attached Android phone
       ./x package android|ios [--only] [FEATURE]…  the native libraries of the Dart, Kotlin and Swift packages
USAGE
    exit 2
    ;;
esac
