"""What the MCP test servers share: their tools, and how they start.

A server takes a folder, and in `DEMO_PORT` a port or 0. It prints the port once it listens on loopback,
and writes what happens to it to `log` in the folder.
"""

import os
import socket
import sys
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from pydantic import BaseModel, Field
from starlette.types import ASGIApp

FOLDER = Path(sys.argv[1])


class Contact(BaseModel):
    name: str
    city: str


class Contacts(BaseModel):
    contacts: list[Contact]


class Table(BaseModel):
    seats: int = Field(ge=1)
    area: str = "Inside"


def log(line: str) -> None:
    with (FOLDER / "log").open("a") as file:
        print(line, file=file)


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


def contacts(limit: int) -> Contacts:
    """Lists contacts."""
    homes = [("Ada", "Oslo"), ("Bo", "Lima"), ("Cy", "Oslo"), ("Di", "Oslo")]
    return Contacts(contacts=[Contact(name=name, city=city) for name, city in homes[:limit]])


def send(to: str) -> str:
    """Sends a message."""
    log(f"sent to {to}")
    return to


def fail() -> str:
    """Raises an error."""
    raise ValueError("it went wrong")


async def hang() -> str:
    """Waits until it is cancelled."""
    log("hanging")
    try:
        await anyio.sleep_forever()
    finally:
        log("cancelled")
    return ""


def crash() -> str:
    """Has an effect, and ends the server before it can answer."""
    log("crashed")
    os._exit(1)


def large(size: int) -> str:
    """Returns this many letters."""
    return "x" * size


def booked(table: Table) -> str:
    log(f"booked {table.seats} {table.area}")
    return f"booked {table.seats} {table.area}"


def plan() -> str:
    return "# Plan\nShip it.\n"


TOOLS = [add, contacts, send, fail, hang, crash, large]


def serve(app: ASGIApp, **options: Any) -> None:
    listener = socket.create_server(("127.0.0.1", int(os.environ["DEMO_PORT"])))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_level="critical", **options)
    config.load()
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(config).run([listener])
