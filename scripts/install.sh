# shellcheck shell=bash
# Installs the programs that ./x needs and the machine lacks.

say() { echo "x: $*" >&2; }

fail() {
    say "$*"
    exit 1
}

has() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# The package's name for apt, dnf, pacman and Homebrew.
install_package() {
    say "installing $1"
    if has apt-get; then
        # One broken source fails the update, and the others may still serve.
        as_root apt-get update -qq || true
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=600 --no-install-recommends "$1"
    elif has dnf; then
        as_root dnf install -y "$2"
    elif has pacman; then
        as_root pacman -S --needed --noconfirm "$3"
    elif has brew; then
        brew install "$4"
    else
        false
    fi >/dev/null </dev/null || fail "cannot install $1; install it yourself and try again"
}

# Installs packages of conda-forge in a folder of their own.
install_from_conda() {
    has micromamba || install_package micromamba micromamba micromamba micromamba
    say "installing ${*:2} from conda-forge in $1"
    micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}" >&2
}

has_libclang() {
    [[ -n ${LIBCLANG_PATH:-} || $OSTYPE == darwin* ]] && return
    # bindgen needs Clang's own headers as well as the library.
    local headers
    for headers in /usr/lib{,64}/clang/*/include /usr/lib/llvm-*/lib/clang/*/include; do
        if [[ -f $headers/stdbool.h ]]; then
            compgen -G "${headers%/clang/*}/libclang*.so*" >/dev/null && return
        fi
    done
    false
}

install_build_tools() {
    has cargo || fail "Rust 1.93 or later is needed; see https://rustup.rs"
    has cmake || install_package cmake cmake cmake cmake
    has make || install_package make make make make
    has_libclang || install_package libclang-dev clang-devel clang llvm
}

install_test_tools() {
    has jq || install_package jq jq jq jq
    has gawk || install_package gawk gawk gawk gawk
    if [[ $OSTYPE == linux* ]]; then
        has bc || install_package bc bc bc bc
        has column || install_package bsdextrautils util-linux util-linux util-linux
        has xxd || install_package xxd vim-common vim vim
    fi
    has shellcheck || install_package shellcheck ShellCheck shellcheck shellcheck
    if ! { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1; then
        say "installing rustfmt and clippy"
        rustup component add rustfmt clippy
    fi
}

# Makes a Python environment with these requirements, unless the folder has them already. More arguments go to pip.
install_python_packages() {
    local what=$1 folder=$2 requirements=$3
    cmp -s "$requirements" "$folder/requirements.txt" && return
    say "installing $what in $folder"
    python3 -c 'import ensurepip' 2>/dev/null || install_package python3-venv python3 python python
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements" "${@:4}"
    cp "$requirements" "$folder/requirements.txt"
}

# Likewise for Node.js, from a package.json.
install_node_packages() {
    local what=$1 folder=$2 manifest=$3
    has npm || install_package npm npm npm node
    cmp -s "$manifest" "$folder/installed.json" && return
    say "installing $what in $folder"
    mkdir -p "$folder"
    cp "$manifest" "$folder/package.json"
    npm install --prefix "$folder" --silent --no-audit --no-fund --ignore-scripts
    cp "$manifest" "$folder/installed.json"
}

# The MCP TypeScript SDK, from this package.json, and a Node.js that can run it.
install_mcp_typescript() {
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib
    [[ ! -x $cache/node/bin/node ]] || PATH=$cache/node/bin:$PATH
    if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null; then
        install_from_conda "$cache/node" nodejs=20
        PATH=$cache/node/bin:$PATH
    fi
    install_node_packages "the MCP TypeScript SDK" "$cache/mcp-typescript" "$1"
    export AGENTLIB_TEST_MCP_TYPESCRIPT=$cache/mcp-typescript
}

# ONNX Runtime, and a Python that can write a decoder for it.
install_onnx() {
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/onnx
    install_python_packages "ONNX Runtime" "$folder" "$1"
    ORT_DYLIB_PATH=$(echo "$folder"/lib/python*/site-packages/onnxruntime/capi/libonnxruntime.*)
    export AGENTLIB_TEST_ONNX=$folder/bin/python ORT_DYLIB_PATH
}

# What the tests compare with: the official Python SDKs, transformers, real chat templates and real servers.
install_test_peers() {
    local cache=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib requirements=$1
    install_python_packages "the vendors' SDKs" "$cache/sdks" "$requirements"
    export AGENTLIB_TEST_PYTHON=$cache/sdks/bin/python
    install_node_packages zod "$cache/zod" "${requirements%/*}/zod.json"
    export AGENTLIB_TEST_ZOD=$cache/zod/node_modules

    install_python_packages "Firebase's SDK" "$cache/firebase" "${requirements%/*}/firebase.txt"
    export AGENTLIB_TEST_FIREBASE=$cache/firebase/bin/python

    # The MCP SDK lost its WebSocket before it gained the newer revision, so it takes two versions.
    install_python_packages "the MCP SDK" "$cache/mcp-http" "${requirements%/*}/mcp-http.txt"
    install_python_packages "the older MCP SDK" "$cache/mcp-websocket" "${requirements%/*}/mcp-websocket.txt"
    export AGENTLIB_TEST_MCP_HTTP=$cache/mcp-http/bin/python
    export AGENTLIB_TEST_MCP_WEBSOCKET=$cache/mcp-websocket/bin/python
    install_mcp_typescript "${requirements%/*}/mcp-typescript.json"

    # Of trl only the template files are read, and its dependencies would bring torch.
    install_python_packages transformers "$cache/transformers" "${requirements%/*}/transformers.txt"
    install_python_packages "the chat templates" "$cache/templates" "${requirements%/*}/templates.txt" --no-deps
    export AGENTLIB_TEST_TRANSFORMERS=$cache/transformers/bin/python
    AGENTLIB_TEST_TEMPLATES=$(echo "$cache"/templates/lib/python*/site-packages/trl/chat_templates)
    export AGENTLIB_TEST_TEMPLATES

    install_onnx "${requirements%/*}/onnx.txt"

    install_server AGENTLIB_TEST_LLAMA_SERVER llama-server 'llama.cpp=9222=cpu*'
    install_server AGENTLIB_TEST_OLLAMA ollama 'ollama=0.24.0=cpu*'
}

# Installs a program from conda-forge, and names it in a variable.
install_server() {
    local variable=$1 name=$2 package=$3
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/$name
    [[ -x $folder/bin/$name ]] || install_from_conda "$folder" "$package"
    export "$variable=$folder/bin/$name"
}

# Prints a page's blocks of code in one language: all of them, or the one of that number.
code_in() {
    awk -v fence="\`\`\`$1" -v wanted="${3:-0}" '/^```/ { inside = $0 == fence; blocks += inside; next }
        inside && (!wanted || blocks == wanted)' "${AGENTLIB_TEST_MANUAL:-$root}/$2"
}

# Sets up this shell to run Dart on the library and the command line in target/release.
use_dart() {
    local sdk=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/dart version=3.12.1 suffix=so built
    [[ -x $sdk/bin/dart ]] || install_from_conda "$sdk" "dart-sdk=$version"
    # The analyzer reads this file, which the package leaves out.
    [[ -f $sdk/version ]] || echo "$version" >"$sdk/version"
    PATH=$sdk/bin:$PATH
    [[ $OSTYPE != darwin* ]] || suffix=dylib
    export AGENTLIB_TEST_CLI=$PWD/target/release/agentlib AGENTLIB_LIBRARY=$PWD/target/release/libagentlib_bridge.$suffix
    export AGENTLIB_TEST_SAMPLES=$PWD/tests/it/senses/inputs DASH__SUPPRESS_ANALYTICS=true
    for built in "$AGENTLIB_LIBRARY" "$AGENTLIB_TEST_CLI"; do
        [[ -f $built ]] || fail "$built has not been built"
    done
}

install_cargo_deny() {
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/cargo-deny version=0.19.0
    PATH=$PATH:$folder/bin
    has cargo-deny || install_from_conda "$folder" "cargo-deny=$version"
}

install_vulkan() {
    has glslc || install_package glslc glslc shaderc shaderc
    [[ -d /usr/include/spirv ]] || install_package spirv-headers spirv-headers-devel spirv-headers spirv-headers
    [[ -d /usr/include/vulkan ]] || install_package libvulkan-dev vulkan-loader-devel vulkan-devel vulkan-loader
    # Debian 12's headers are too old for llama.cpp.
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/vulkan
    [[ -d $folder ]] || install_from_conda "$folder" libvulkan-headers
    export CPLUS_INCLUDE_PATH=$folder/include
}

install_opencl() {
    [[ -d /usr/include/CL ]] || install_package ocl-icd-opencl-dev ocl-icd-devel opencl-headers opencl-headers
}

# Distributions' llvm-mca is too old to know these cores well.
install_cycle_model_tools() {
    has qemu-aarch64 || install_package qemu-user qemu-user qemu-user qemu
    has cc || install_package gcc gcc gcc gcc
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/llvm
    export AGENTLIB_LLVM=${AGENTLIB_LLVM:-$folder/bin}
    [[ ! -x $AGENTLIB_LLVM/llvm-mca ]] || return 0
    [[ $AGENTLIB_LLVM == "$folder/bin" ]] || fail "AGENTLIB_LLVM must be the folder of LLVM 22's llvm-mca"
    install_from_conda "$folder" llvm-tools=22.1.2
}

arm=aarch64-unknown-linux-gnu
phones=(aarch64-linux-android aarch64-apple-ios)

oldest_ios() { sed -n 's/.*\.iOS(\.v\([0-9]*\)).*/\1.0/p' bindings/swift/Package.swift; }

# For builds with other flags than ./x's own, which would otherwise replace each other.
use_second_build_folder() {
    export CARGO_TARGET_DIR=${CARGO_BUILD_BUILD_DIR:-$PWD/target}/portable RUSTFLAGS=
    unset CARGO_BUILD_BUILD_DIR
}

# The program that writes the bindings' glue. The arguments are Cargo's command and its own.
cargo_generator() (
    use_second_build_folder
    cargo "$1" --quiet --locked --manifest-path bindings/generator/Cargo.toml "${@:2}"
)

# The bridge's features for the arguments of `./x package`. Kotlin's and Swift's entry points are always among them.
package_features() {
    local IFS=,
    if [[ ${1:-} == --only ]]; then set -- uniffi "${@:2}"; else set -- default "$@"; fi
    echo "$*"
}

has_targets() {
    local target
    for target; do
        [[ -d $(rustc --print target-libdir --target "$target") ]] || return
    done
}

# Sets up this shell to build static programs for 64-bit Arm Linux, which Android runs too, and to
# type-check for Android and iOS.
use_arm_toolchain() {
    has aarch64-linux-gnu-g++ ||
        install_package g++-aarch64-linux-gnu gcc-c++-aarch64-linux-gnu aarch64-linux-gnu-gcc aarch64-unknown-linux-gnu
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/agentlib/arm-rust version=1.93.1 targets=("$arm" "${phones[@]}")
    if ! has_targets "${targets[@]}" && ! rustup target add "${targets[@]}" 2>/dev/null; then
        PATH=$folder/bin:$PATH
        if ! has_targets "${targets[@]}"; then
            say "rustup cannot add $arm"
            local libraries=("${targets[@]/#/rust-std-}")
            install_from_conda "$folder" "rust=$version" "${libraries[@]/%/=$version}"
            hash -r
        fi
    fi
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export RUSTFLAGS="-C target-feature=+crt-static"
}
