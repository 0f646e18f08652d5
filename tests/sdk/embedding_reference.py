"""Writes the vectors that transformers gives the texts of a reference file, in thousandths.

usage: embedding_reference.py tests/it/embedder/reference.json

It needs torch, which the tests do not install, so they read what it wrote.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

# Each with the length that sentence-transformers cuts its texts to.
MODELS = {
    "minilm-l6": ("sentence-transformers/all-MiniLM-L6-v2", 256),
    "minilm-multilingual": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 128),
    "mpnet-base": ("sentence-transformers/all-mpnet-base-v2", 384),
}

path = Path(sys.argv[1])
cases = json.loads(path.read_text(encoding="utf-8"))
for name, (repository, length) in MODELS.items():
    tokenizer, model = AutoTokenizer.from_pretrained(repository), AutoModel.from_pretrained(repository).eval()
    for case in cases:
        tokens = tokenizer(case["text"] * case["times"], truncation=True, max_length=length, return_tensors="pt")
        with torch.no_grad():
            vector = torch.nn.functional.normalize(model(**tokens).last_hidden_state.mean(dim=1))[0]
        case[name] = [round(1000 * value) for value in vector.tolist()]
lines = (json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in cases)
path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
