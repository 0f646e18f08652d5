"""Writes a target's first inputs. Usage: seed.py TARGET FOLDER"""

import codecs
import json
import random
import re
import sqlite3
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
FIXTURES = TESTS / "fixtures/v1"
STATES = [(FIXTURES / f"{name}.json").read_bytes() for name in ("run", "long", "routed", "script")]


def written(target):
    return (TESTS / f"fuzz/seeds/{target}.txt").read_bytes().splitlines()


def scripts():
    """The scripts of the tests, whole and command by command, and again with an accent in some place."""
    choose = random.Random(0).randrange
    for path in [*TESTS.glob("it/sh/like_bash/*.txt"), TESTS / "it/sh/endless.txt"]:
        for line in path.read_text().split("\n"):
            for script in (each.replace("⏎", "\n") for each in [line, *line.split("; ")]):
                place = choose(len(script) + 1)
                yield from (script.encode(), f"{script[:place]}é{script[place:]}".encode())


def quoted_in(name, command):
    """What stands in single quotes after `command` in these scripts of the tests."""
    text = (TESTS / f"it/sh/awk/{name}.txt").read_text()
    return [found.replace("⏎", "\n") for found in re.findall(rf"{command} [^'\n]*'([^'\n]*)'", text)]


def sh_awk():
    for number, program in enumerate(quoted_in("written", "awk") + quoted_in("endless", "awk")):
        yield f"{number % 8}{program}".encode()


def sh_pattern():
    return (f"{pattern}\naab é(1(2)) noon,x".encode() for pattern in quoted_in("patterns", "grep"))


def stored_state():
    """Each export, and each start of each journal, with moves that make calls, restart and revert."""
    moves = bytes([192, 19, 0, 0, 0, 0, 6, 7, 1, 0, 0, 198, 5, 0, 1, 4, 0, 213, 0, 0, 195, 203, 197, 192])
    yield from (moves + b"\n" + state for state in STATES)
    for path in FIXTURES.glob("*.db"):
        rows = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True).execute("SELECT body FROM records ORDER BY seq")
        base, *records = (body.encode() for (body,) in rows)
        state = json.dumps(json.loads(base)["base"]).encode()
        yield from (b"\n".join([moves, state, *records[:count]]) for count in range(len(records) + 1))


def push():
    notification = json.dumps(json.loads((FIXTURES / "push.json").read_text())["notification"]).encode()
    envelopes = written("push")
    for first in envelopes + STATES:
        yield from (b"\n".join([notification, first, second]) for second in envelopes)


def escaped(target):
    return (codecs.escape_decode(line)[0] for line in written(target))


target, folder = sys.argv[1], Path(sys.argv[2])
makers = {"sh_parser": scripts, "sh_script": scripts, "stored_state": stored_state, "push": push, "gguf": list}
makers |= {"sh_awk": sh_awk, "sh_pattern": sh_pattern}
for number, seed in enumerate(makers[target]() if target in makers else escaped(target)):
    (folder / f"seed-{number}").write_bytes(seed)
