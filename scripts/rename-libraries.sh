#!/usr/bin/env bash
# Copies a static library for iOS, and gives the SQLite and the llguidance in it names of our own.
# An app's own copies have the same names, so the linker could bind its calls to ours. SQLCipher's would then not encrypt.
#
# usage: scripts/rename-libraries.sh LIBRARY COPY
set -euo pipefail

names=$(mktemp)
trap 'rm -f "$names"' EXIT
# Xcode's nm cannot read the objects of a newer LLVM, and a name too many does no harm.
LC_ALL=C grep -aoE '_(sqlite3|llg_)[A-Za-z0-9_]+' "$1" | sort -u | sed 's/.*/& _agentlib&/' >"$names"
# Rust comes with this program, which needs Rust's LLVM.
llvm=$(rustc --print sysroot)/lib
DYLD_LIBRARY_PATH=$llvm LD_LIBRARY_PATH=$llvm "$(rustc --print target-libdir)/../bin/rust-objcopy" --redefine-syms "$names" "$1" "$2"
