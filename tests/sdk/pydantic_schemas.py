"""Makes random models with pydantic. Takes a seed and a count, and writes a JSON list of [schema, valid value]."""

import datetime
import decimal
import enum
import ipaddress
import json
import pathlib
import random
import sys
import uuid
from typing import Annotated, Any, Literal, NamedTuple

import pydantic as p
from typing_extensions import TypedDict

RANDOM = random.Random(int(sys.argv[1]))
NAMES = ["id", "title", "type", "items", "required", "properties", "pattern", "due", "größe", "tags", "body", "enum"]
ALIASES = ["$top", "ids[]", "X-Trace Id", "@odata.type"]


class Colour(enum.Enum):
    """A colour of the lamp."""

    RED = "red"
    GREEN = "grün"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Point(NamedTuple):
    x: float
    y: float


class Span(TypedDict, total=False):
    start: int
    end: int


class Tree(p.BaseModel):
    label: str
    children: list["Tree"] = []


class Both(p.BaseModel):
    left: "Both | int"
    right: "Tree | None" = None


def limited(kind, **conditions):
    return Annotated[kind, p.Field(**conditions)]


def python_pattern(pattern):
    return Annotated[str, p.Field(json_schema_extra={"pattern": pattern})]


LEAVES = [
    (str, "Zoë says \"hi\""),
    (int, -12),
    (float, 2.5),
    (bool, True),
    (None, None),
    (Any, [1, {"a": None}]),
    (bytes, "abc"),
    (dict, {"k": [1]}),
    (list, [1, "two"]),
    (decimal.Decimal, "19.99"),
    (limited(decimal.Decimal, max_digits=6, decimal_places=2), "19.99"),
    (datetime.date, "2031-02-28"),
    (datetime.datetime, "2031-02-28T09:30:00Z"),
    (datetime.timedelta, "P3D"),
    (uuid.UUID, "3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b"),
    (p.UUID4, "3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b"),
    (p.HttpUrl, "https://example.com/a?b=1"),
    (ipaddress.IPv4Address, "192.0.2.7"),
    (p.IPvAnyAddress, "192.0.2.7"),
    (pathlib.Path, "a/b.txt"),
    (p.SecretStr, "hush"),
    (p.Json[list[int]], "[1]"),
    (p.JsonValue, {"a": [1]}),
    (p.ByteSize, "3 MB"),
    (p.PositiveFloat, 0.5),
    (complex, "1+2j"),
    (Colour, "grün"),
    (Level, 2),
    (Literal["only"], "only"),
    (Literal["a", 1, True], 1),
    (Point, [1.5, -2.5]),
    (Span, {"end": 3}),
    (Tree, {"label": "a", "children": [{"label": "b", "children": []}]}),
    (Both, {"left": {"left": 1}, "right": {"label": "c"}}),
    (tuple[()], []),
    (limited(int, ge=-(2**63), le=2**63 - 1), 7),
    (limited(int, ge=0, lt=2**64), 7),
    (limited(int, gt=0, le=100, multiple_of=5), 35),
    (limited(float, ge=-sys.float_info.max, le=sys.float_info.max), 1.25),
    (limited(float, gt=sys.float_info.min, lt=1e300), 1.25),
    (limited(float, ge=0, le=1, multiple_of=0.25), 0.75),
    (limited(str, min_length=1, max_length=2**31 - 1), "é"),
    (limited(str, max_length=65535), "text"),
    (limited(str, pattern=r"^\p{L}+$"), "Łódź"),
    (limited(str, pattern=r"^[A-Z]{2}-\d{3}$"), "AB-123"),
    (limited(str, pattern=r"(?i)^(?P<unit>kg|lb)$"), "KG"),
    (limited(str, pattern=r"\bplease\b"), "do please go"),
    (python_pattern(r"^(?=.*\d)(?!.*\s).{4,}$"), "pass1"),
    (python_pattern(r"\A(\w)\1\Z"), "aa"),
]


def any_type(depth):
    """A type, and a value of it."""
    if depth == 0 or RANDOM.random() < 0.5:
        return RANDOM.choice(LEAVES)
    (kind, value), (other, second) = any_type(depth - 1), any_type(depth - 1)
    return RANDOM.choice(
        [
            lambda: (list[kind], [value, value]),
            lambda: (limited(list[kind], min_length=1, max_length=1000), [value]),
            lambda: (set[str], ["a", "b"]),
            lambda: (tuple[kind, other], [value, second]),
            lambda: (tuple[kind, ...], [value]),
            lambda: (dict[str, kind], {"key": value}),
            lambda: (dict[Colour, kind], {"red": value}),
            lambda: (dict[limited(str, pattern=r"^\p{Lu}+$"), kind], {"ÉU": value}),
            lambda: (dict[limited(str, pattern="^x-"), kind], {"x-a": value}),
            lambda: (list[kind] | None, None),
            lambda: (list[kind] | dict[str, other] | str, {"key": second}),
            lambda: model(depth - 1),
            lambda: tagged_union(depth - 1),
        ]
    )()


def model(depth, **fixed):
    fields, values = {name: (Literal[tag], ...) for name, tag in fixed.items()}, dict(fixed)
    for name in RANDOM.sample(NAMES, RANDOM.randint(0, 5)):
        (kind, value), is_optional = any_type(depth), RANDOM.random() < 0.4
        alias = RANDOM.choice(ALIASES) + name if RANDOM.random() < 0.1 else None
        description = RANDOM.choice([None, f"The {name} to use."])
        fields[name] = (kind, p.Field(None if is_optional else ..., alias=alias, description=description))
        if not is_optional or RANDOM.random() < 0.5:
            values[alias or name] = value
    config = p.ConfigDict(extra=RANDOM.choice(["ignore", "forbid", "allow"]))
    return p.create_model(f"Model{RANDOM.getrandbits(32)}", __config__=config, **fields), values


def tagged_union(depth):
    (first, _), (second, value) = model(depth, kind="first"), model(depth, kind="second")
    return limited(first | second, discriminator="kind"), value


def case():
    kind, value = RANDOM.choice([model] * 6 + [tagged_union, lambda _: (Tree, {"label": "root"})])(3)
    adapter = p.TypeAdapter(kind)
    adapter.validate_json(json.dumps(value))
    return adapter.json_schema(), value


json.dump([case() for _ in range(int(sys.argv[2]))], sys.stdout)
