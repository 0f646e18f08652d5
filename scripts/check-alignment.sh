#!/usr/bin/env bash
# Fails unless each segment that a library loads is aligned to 16 KB or more, as Google Play demands.
#
# usage: scripts/check-alignment.sh LIBRARY.so
set -euo pipefail

alignments=$("${READELF:-readelf}" --program-headers --wide "$1" | awk '$1 == "LOAD" { print $NF }')
for alignment in ${alignments:-0}; do
    if ((alignment < 0x4000)); then
        echo "$1 has a segment that is aligned to $alignment, and needs 0x4000" >&2
        exit 1
    fi
done
