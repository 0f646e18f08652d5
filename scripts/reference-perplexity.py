"""Prints the perplexity that transformers gives a model, in F32, on each whole text. Needs torch and transformers.

usage: reference-perplexity.py REPOSITORY_OR_FOLDER TEXT_FILE...
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast


def main(name: str, *texts: str) -> None:
    tokenizer = PreTrainedTokenizerFast.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    for text in texts:
        tokens = torch.tensor([tokenizer.encode(Path(text).read_text(encoding="utf-8"), add_special_tokens=False)])
        with torch.no_grad():
            print(f"{text}: {model(tokens, labels=tokens).loss.exp():.4f} over {tokens.numel()} tokens")


if __name__ == "__main__":
    main(*sys.argv[1:])
