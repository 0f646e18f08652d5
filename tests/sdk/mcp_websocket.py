"""The official MCP server over a WebSocket, which only the SDK's first major version has.

With a second argument it uses TLS, and leaves its certificate in the folder as `root.der`.
"""

import datetime
import ipaddress
import sys

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
)
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.websocket import websocket_server
from mcp_demo import FOLDER, TOOLS, Table, add, booked, log, plan, serve
from starlette.types import Receive, Scope, Send

server = FastMCP("demo", log_level="CRITICAL")
for tool in TOOLS:
    server.add_tool(tool)
server.resource("notes://work/plan.md")(plan)


@server.tool()
def revision(context: Context) -> str:
    """Says which revision the session began with."""
    return str(context.session.client_params.protocolVersion)


@server.tool()
async def grow(name: str, context: Context) -> str:
    """Adds a tool, and announces it."""
    server.add_tool(add, name=name)
    await context.session.send_tool_list_changed()
    return name


@server.tool(structured_output=False)
async def book(context: Context) -> str:
    """Has an effect, and then asks the user."""
    log("held")
    return booked((await context.elicit("For how many?", Table)).data)


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    log(f"opened for {' '.join(scope['subprotocols'])}")
    try:
        async with websocket_server(scope, receive, send) as (incoming, outgoing):
            await server._mcp_server.run(incoming, outgoing, server._mcp_server.create_initialization_options())
    finally:
        log("closed")


def certify() -> str:
    """Makes a certificate for loopback, and returns the file that holds it with its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=demo")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    (FOLDER / "root.der").write_bytes(certificate.public_bytes(Encoding.DER))
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (FOLDER / "server.pem").write_bytes(private + certificate.public_bytes(Encoding.PEM))
    return str(FOLDER / "server.pem")


serve(app, lifespan="off", ssl_certfile=certify() if len(sys.argv) > 2 else None)
