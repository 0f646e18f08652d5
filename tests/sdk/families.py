"""Renders conversations and random calls with transformers, on the families' real templates.

Takes the folder of the templates and their names, and writes JSON with an entry for each name.
SHOWN_SCHEMAS has the tools' schemas in their plain form, which is what a prompt shows.
"""

import json
import os
import random
import sys
from datetime import datetime
from pathlib import Path

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

TOKENIZER = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()), bos_token="<bos>", eos_token="<eos>")
FUNCTIONS = json.loads(Path(__file__).with_name("family_tools.json").read_text(encoding="utf-8"))
SHOWN = zip(FUNCTIONS, json.loads(os.environ["SHOWN_SCHEMAS"]))
TOOLS = [{"type": "function", "function": function | {"parameters": schema}} for function, schema in SHOWN]

# These ignore the role `tool`, and read results from the message that made the calls.
EMBED_RESULTS = {"gemma4_v2", "gemma4_v6"}
# These keep the thinking of the last answer. We leave it out, to keep the cache.
KEEP_OLD_THINKING = {"lfm2_2_5_v4"}
# These escape nothing in a string argument.
UNESCAPED = {"lfm2_2_5", "lfm2_2_5_v2"}

NOTE = {
    "text": "Café 'au' \"lait\"\n\\ 日本語 🦀",
    "Pinned": True,
    "weight": 1e-7,
    "tags": ["it's", "a\u00a0b\u200d\t", "\"'", "e\u0301"],
    "Éclat": -3,
    "ébauche from": None,
    "extra": {"b": [1.0, 1e16, 123456.789, 0.00001, False, None], "A": {}, "c": [[], {"d": 2.5e22}]},
}
WORDS = [
    *["a", "123", "true", "None", " ", "\n", "\t", "\\", "\\n", "'", '"', ",", ":", "}", "]", ")", "{", "日本🦀", "é\u00a0"],
    *["<tool_call>", "</tool_call>", "</function>", "<parameter=", "</parameter>", "</think>", "`"],
    *['<|"|>', '<|"', "<tool_call|>", "<|tool_call_end|>", "<channel|>"],
]


def render(template, messages, tools=None, thinking=False, prompt=True):
    return TOKENIZER.apply_chat_template(
        messages, tools, chat_template=template, tokenize=False, add_generation_prompt=prompt, enable_thinking=thinking
    )


def say(role, content, thought=None):
    return {"role": role, "content": content} | ({"reasoning_content": thought, "thinking": thought} if thought else {})


def calling(calls, content="", thought=None):
    entries = [
        {"id": f"call{index}", "type": "function", "function": {"name": call[0], "arguments": call[1]}}
        for index, call in enumerate(calls)
    ]
    return say("assistant", content, thought) | {"tool_calls": entries}


def step(name, calls, content="", thought=None, answer=None):
    """Calls of (tool, arguments, result), and perhaps the answer, in the form that this template takes."""
    if name.startswith("llama") and len(calls) > 1:
        return step(name, calls[:1]) + step(name, calls[1:], answer=answer)
    message = calling(calls, content, thought)
    if name in EMBED_RESULTS:
        responses = [{"name": tool, "response": result} for tool, _, result in calls]
        return [message | {"tool_responses": responses, "content": answer or content}]
    results = [say("tool", call[2]) | {"tool_call_id": f"call{index}"} for index, call in enumerate(calls)]
    return [message, *results, *([say("assistant", answer)] if answer else [])]


def conversations(name):
    def old(thought):
        return None if name in KEEP_OLD_THINKING else thought

    start = [say("system", " Be brief.\n"), say("user", "Note this, s'il te plaît. ")]
    both = [("notes.add", NOTE, '{"saved": "é"}'), ("clock.now", {}, "12:00\n")]
    return {
        "chat": ([say("user", "Hi"), say("assistant", "Hello.", old("A greeting.")), say("user", "\n¿Qué?")], None),
        "question": (start, TOOLS),
        "results": (start + step(name, both, thought="Two calls.") + step(name, both[1:], thought="Again."), TOOLS),
        "text and call": (start + step(name, both[1:], content="One moment."), TOOLS),
        "follow-up": ([*start, *step(name, both, thought=old("Hm."), answer="Done."), say("user", "Thanks")], TOOLS),
    }


def random_text(rng, name, least=0, most=99):
    while True:
        text = "".join(rng.choices(WORDS, k=rng.randrange(4)))
        unwritable = (
            (name.startswith("qwen3_5") and "\n</parameter>" in "\n" + text)
            or (name.startswith("gemma") and '<|"|>' in text)
            or (name in UNESCAPED and ("'" in text or "\\" in text))
        )
        if least <= len(text) <= most and not unwritable:
            return text


def random_value(rng, name, schema, root, depth=0):
    def inner(part):
        return random_value(rng, name, part, root, depth + 1)

    if "$ref" in schema:
        return inner(root["$defs"][schema["$ref"].rpartition("/")[2]])
    if "anyOf" in schema:
        return inner(rng.choice(schema["anyOf"]))
    if "allOf" in schema:
        return inner(schema["allOf"][1] | schema["allOf"][0])
    if "enum" in schema:
        return rng.choice(schema["enum"])
    kinds = schema.get("type", ["string", "integer", "number", "boolean", "null"] + ["array", "object"] * (depth < 4))
    match rng.choice(kinds) if isinstance(kinds, list) else kinds:
        case "string" if "pattern" in schema:
            return f"AZ/{rng.randrange(1000):03}"
        case "string" if "format" in schema:
            return f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        case "string":
            return random_text(rng, name, schema.get("minLength", 0), schema.get("maxLength", 99))
        case "integer":
            return rng.randint(schema.get("minimum", -(2**62)), schema.get("maximum", 2**62))
        case "number" if "minimum" in schema:
            return rng.uniform(schema["minimum"], schema["maximum"])
        case "number":
            return rng.uniform(-1, 1) * 10.0 ** rng.randint(-9, 20)
        case "boolean":
            return rng.random() < 0.5
        case "array" if "prefixItems" in schema:
            return [inner(item) for item in schema["prefixItems"][: rng.randint(1, 2)]]
        case "array":
            count = rng.randint(schema.get("minItems", 0), schema.get("maxItems", 3) if depth < 6 else 0)
            return [inner(schema.get("items", {})) for _ in range(count)]
        case "object" if "properties" in schema:
            wanted = [key for key in schema["properties"] if key in schema.get("required", []) or rng.random() < 0.5]
            return {key: inner(schema["properties"][key]) for key in wanted}
        case "object":
            keys = rng.sample(["a", "b c", "語", "1", "x.y-z"], rng.randrange(3))
            return {key: inner(schema.get("additionalProperties", {})) for key in keys}
    return None


def random_turn(rng, name, template):
    """The assistant's turn as the template writes it, with its header and its end."""
    functions = rng.choices(FUNCTIONS, [1, 4, 3, 3], k=1 if name.startswith("llama") else rng.choice([1, 1, 2, 3]))
    calls = [(it["name"], random_value(rng, name, it["parameters"], it["parameters"])) for it in functions]
    text = render(template, [say("user", "START"), calling(calls)], prompt=False)
    return {"text": text.partition("START")[2], "calls": calls}


def main():
    rendered, rng = {}, random.Random(8)
    for name in sys.argv[2:]:
        template = Path(sys.argv[1], f"{name}.jinja").read_text(encoding="utf-8")
        prompts = {
            title: [render(template, messages, tools, thinking) for thinking in (False, True)]
            for title, (messages, tools) in conversations(name).items()
        }
        turns = [random_turn(rng, name, template) for _ in range(60)]
        rendered[name] = {"prompts": prompts, "turns": turns, "date": f"{datetime.now().astimezone():%d %b %Y}"}
    json.dump(rendered, sys.stdout)


main()
