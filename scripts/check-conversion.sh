#!/usr/bin/env bash
# Compares each of our quantizations of a model with the one that llama.cpp makes from our F16, by
# llama.cpp's own measure of how far each is from that F16. Fails if ours is the farther.
# Needs llama-quantize and llama-perplexity on the PATH, and a text of at least 1,024 tokens.
set -euo pipefail

text=${1:?usage: scripts/check-conversion.sh TEXT_FILE [MODEL]}
model=${2:-smollm2-135m}
x=$(dirname "$0")/../x
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export AGENTLIB_MODELS=$work/models

measure() { llama-perplexity --file "$text" --ctx-size 512 --chunks 8 --kl-divergence-base "$work/logits" "$@" 2>&1; }

# Prints the file's bytes, its perplexity over that of F16, and its mean KL divergence.
figures() {
    measure --model "$1" --kl-divergence | awk -v bytes="$(wc -c <"$1")" '
        /^Mean PPL\(Q\)\/PPL\(base\)/ { ratio = $4 }
        /^Mean +KLD/ { divergence = $3 }
        END { print bytes, ratio, divergence; exit divergence == "" }'
}

f16=$("$x" models pull "$model" --quant f16)
measure --model "$f16" >/dev/null
for quant in q8_0 q4_k_m q4_0; do
    llama-quantize "$f16" "$work/theirs.gguf" "$quant" >/dev/null 2>&1
    ours=$(figures "$("$x" models pull "$model" --quant "$quant")")
    theirs=$(figures "$work/theirs.gguf")
    echo "$quant (bytes, perplexity over F16's, KL divergence): ours $ours, llama-quantize's $theirs"
    awk -v ours="${ours##* }" -v theirs="${theirs##* }" 'BEGIN { exit !(ours <= theirs) }'
done
