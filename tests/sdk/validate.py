"""Checks request bodies against the request types of the vendors' SDKs.

Reads a JSON list of [api, body], and writes a JSON list with a complaint or null for each.
"""

import collections.abc
import json
import sys
import types
import typing

import typing_extensions
from anthropic.types import message_create_params
from google.genai import types as gemini
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params

TYPED_DICTS = {
    "anthropic": message_create_params.MessageCreateParamsStreaming,
    "openai": response_create_params.ResponseCreateParamsStreaming,
    "openai-chat": completion_create_params.CompletionCreateParamsStreaming,
}
GEMINI_FIELDS = {
    "contents": gemini.Content,
    "systemInstruction": gemini.Content,
    "tools": gemini.Tool,
    "toolConfig": gemini.ToolConfig,
    "generationConfig": gemini.GenerationConfig,
}


def check(value, kind, path):
    """Stricter than pydantic, which lets unknown keys pass and never reads an Iterable."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing_extensions.Required, typing_extensions.NotRequired, typing.Annotated):
        return check(value, arguments[0], path)
    if isinstance(kind, typing_extensions.TypeAliasType):
        return check(value, kind.__value__, path)
    if origin in (typing.Union, types.UnionType):
        return check_union(value, arguments, path)
    if typing_extensions.is_typeddict(kind) and isinstance(value, dict):
        return check_fields(value, kind, path)
    if origin in (typing.Literal, typing_extensions.Literal):
        fits = any(value == choice and type(value) is type(choice) for choice in arguments)
    elif origin is dict:
        fits = isinstance(value, dict)
        for name, item in value.items() if fits else ():
            check(item, arguments[1], f"{path}.{name}")
    elif origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        fits = isinstance(value, list)
        for index, item in enumerate(value) if fits else ():
            check(item, arguments[0], f"{path}[{index}]")
    else:
        fits = kind is object or type(value) is kind or (kind is float and type(value) is int)
    if not fits:
        raise ValueError(f"{path}: {value!r:.60} is no {kind!s:.80}")


def check_union(value, kinds, path):
    complaints = []
    for kind in kinds:
        try:
            return check(value, kind, path)
        except ValueError as error:
            complaints.append(str(error))
    raise ValueError(max(complaints, key=lambda complaint: complaint.index(":")))


def check_fields(value, kind, path):
    hints = typing_extensions.get_type_hints(kind, include_extras=True)
    required = {name for name, hint in hints.items() if typing.get_origin(hint) is typing_extensions.Required}
    if wrong := (required - value.keys()) | (value.keys() - hints.keys()):
        raise ValueError(f"{path}: {sorted(wrong)} missing from or unknown to {kind.__name__}")
    for name, item in value.items():
        check(item, hints[name], f"{path}.{name}")


def complaint(api, body):
    try:
        if api in TYPED_DICTS:
            return check(body, TYPED_DICTS[api], "body")
        for name, value in body.items():
            for item in value if isinstance(value, list) else [value]:
                GEMINI_FIELDS[name].model_validate_json(json.dumps(item))
    except (ValueError, KeyError) as error:
        return repr(error)
    return None


json.dump([complaint(api, body) for api, body in json.load(sys.stdin)], sys.stdout)
