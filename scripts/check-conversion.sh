#!/usr/bin/env bash
# Compares our Q8_0 of the starter model with the one that llama.cpp makes from our F16, by
# llama.cpp's own perplexity. Needs llama-quantize and llama-perplexity on the PATH.
set -euo pipefail

text=${1:?usage: scripts/check-conversion.sh TEXT_FILE}
x=$(dirname "$0")/../x
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

perplexity() {
    llama-perplexity --model "$1" --file "$text" --ctx-size 512 --chunks 8 2>&1 |
        sed -n 's/.*Final estimate: PPL = \([0-9.]*\).*/\1/p'
}

llama-quantize "$("$x" models pull smollm2-135m --quant f16)" "$work/theirs.gguf" Q8_0 >/dev/null 2>&1
ours=$(perplexity "$("$x" models pull smollm2-135m --quant q8_0)")
theirs=$(perplexity "$work/theirs.gguf")
echo "perplexity: ours $ours, llama-quantize's $theirs"
awk -v ours="$ours" -v theirs="$theirs" 'BEGIN { exit !(ours > 0.99 * theirs && ours < 1.01 * theirs) }'
