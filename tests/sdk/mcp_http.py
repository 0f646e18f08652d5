"""The official MCP server over Streamable HTTP. At /mcp it has both revisions, and at /old only 2025-11-25."""

from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp_demo import TOOLS, Table, add, booked, log, plan, serve
from pydantic import Field
from starlette.types import Message, Receive, Scope, Send

NEW = "2026-07-28"

server = MCPServer("demo", log_level="CRITICAL")
for tool in TOOLS:
    server.add_tool(tool)
server.resource("notes://work/plan.md")(plan)


@server.tool()
def revision(context: Context) -> str:
    """Says which revision this call was made in."""
    return str(context.protocol_version)


@server.tool()
async def grow(name: str, context: Context) -> str:
    """Adds a tool, and announces it."""
    server.add_tool(add, name=name)
    if context.protocol_version == NEW:
        await context.notify_tools_changed()
    else:
        await context.session.send_tool_list_changed()
    return name


@server.tool()
def routed(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], context: Context) -> str:
    """Returns the header that carries its argument."""
    return (context.headers or {}).get("mcp-param-region", f"no header for {region}")


def ask_for_table() -> Elicit[Table]:
    return Elicit("For how many?", Table)


@server.tool(structured_output=False)
def book(table: Annotated[Table, Resolve(ask_for_table)]) -> str:
    """Asks the user, in the way of the call's revision."""
    return booked(table)


both = server.streamable_http_app()


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    if scope.get("path") == "/old":
        # The SDK picks a revision's handler by this header, so the old handler now gets every request.
        headers = [header for header in scope["headers"] if header != (b"mcp-protocol-version", NEW.encode())]
        scope = {**scope, "path": "/mcp", "raw_path": b"/mcp", "headers": headers}

    async def send_logged(message: Message) -> None:
        if message["type"] == "http.response.start" and scope["method"] == "DELETE":
            log(f"deleted with {message['status']}")
        await send(message)

    await both(scope, receive, send_logged)


serve(app)
