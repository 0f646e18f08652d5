"""Prints the token ids of a prompt, by the tokenizer and template in the given folder.

Reads JSON with the `conversation` and the `tools`.
"""

import json
import sys

from transformers import PreTrainedTokenizerFast

tokenizer = PreTrainedTokenizerFast.from_pretrained(sys.argv[1], local_files_only=True)
prompt = tokenizer.apply_chat_template(**json.load(sys.stdin), add_generation_prompt=True, return_dict=True)
print(json.dumps(prompt["input_ids"]))
