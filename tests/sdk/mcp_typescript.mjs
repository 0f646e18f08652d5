// The official TypeScript SDK's servers. They start as those of mcp_demo.py do.
//
// /new        version 2, in revision 2026-07-28
// /private    the same, behind the SDK's OAuth server
// /old        version 1, with sessions
// /resumable  the same, with streams that can be resumed
// /sse        version 1, over HTTP+SSE
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";

import { protect } from "./mcp_oauth.mjs";

const require = createRequire(`${process.env.AGENTLIB_TEST_MCP_TYPESCRIPT}/`);
const express = require("express");
const { z } = require("zod");
const two = require("@modelcontextprotocol/server");
const { toNodeHandler } = require("@modelcontextprotocol/node");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { SSEServerTransport } = require("@modelcontextprotocol/sdk/server/sse.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { UrlElicitationRequiredError } = require("@modelcontextprotocol/sdk/types.js");
const { InMemoryEventStore } = require("@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js");

const log = (line) => appendFileSync(`${process.argv[2]}/log`, `${line}\n`);
const text = (text) => ({ content: [{ type: "text", text }] });
const table = {
  message: "For how many?",
  requestedSchema: {
    type: "object",
    properties: {
      seats: { type: "integer", minimum: 1, title: "Seats" },
      area: { type: "string", enum: ["Inside", "Garden"], default: "Inside" },
    },
    required: ["seats"],
  },
};
const page = { message: "Connect your bank.", url: "https://bank.example/connect" };
const notes = { "notes://work/plan.md": "# Plan\nShip it.\n", "notes://home/caf%C3%A9 list.txt": "milk\ntea\n" };

function booked({ action, content }) {
  const outcome = action === "accept" ? `booked ${content.seats} ${content.area}` : `not booked: ${action}`;
  log(outcome);
  return text(outcome);
}

/** What both versions have. `shape` gives a schema in the version's form. */
function furnish(server, shape) {
  server.registerTool("send", { inputSchema: shape({ to: z.string() }) }, ({ to }) => {
    log(`sent to ${to}`);
    return text(to);
  });
  server.registerTool("erase", {}, () => text("erased"));
  server.registerTool("pay", { outputSchema: shape({ receipt: z.string() }) }, () => {
    log("paid");
    return { ...text("paid"), structuredContent: { receipt: 7 } };
  });
  server.registerTool("note", { inputSchema: shape({ name: z.string() }) }, ({ name }) => {
    addNote(server, `notes://new/${name}`, (notes[`notes://new/${name}`] = `${name}\n`));
    return text("noted");
  });
  Object.entries(notes).forEach(([uri, content]) => addNote(server, uri, content));
  server.registerResource("logo", "file:///logo.png", { size: 3 }, (uri) => ({ contents: [{ uri: uri.href, blob: "AP8Q" }] }));
  return server;
}

function addNote(server, uri, content) {
  server.registerResource(uri, new URL(uri).href, {}, () => {
    log(`read ${uri}`);
    return { contents: [{ uri, text: content }] };
  });
}

function newServer() {
  const server = furnish(new two.McpServer({ name: "demo", version: "2" }), z.object);
  server.registerTool("book", {}, ({ mcpReq }) => {
    if (mcpReq.inputResponses?.table) return booked(mcpReq.inputResponses.table);
    log("held");
    return two.inputRequired({ inputRequests: { table: two.inputRequired.elicit(table) } });
  });
  server.registerTool("connect", {}, ({ mcpReq }) =>
    mcpReq.inputResponses?.bank?.action === "accept"
      ? text("connected")
      : two.inputRequired({ inputRequests: { bank: two.inputRequired.elicitUrl(page) } }),
  );
  return server;
}

function oldServer() {
  const server = furnish(new McpServer({ name: "demo", version: "1" }), (fields) => fields);
  server.registerTool("book", {}, async ({ requestId }) => {
    log("held");
    return booked(await server.server.elicitInput(table, { relatedRequestId: requestId }));
  });
  // As most servers are written: the question goes out on the session's own stream.
  server.registerTool("reserve", {}, async () => booked(await server.server.elicitInput(table)));
  let isSent = false;
  server.registerTool("connect", {}, () => {
    if (isSent) return text("connected");
    isSent = true;
    throw new UrlElicitationRequiredError([{ mode: "url", elicitationId: randomUUID(), ...page }]);
  });
  return server;
}

const app = express().use(express.json());
const modern = toNodeHandler(two.createMcpHandler(newServer));
const serveModern = (request, response) => modern(request, response, request.body);
app.all("/new", serveModern);

const sessions = new Map();
app.all(["/old", "/resumable"], async (request, response) => {
  // A session from before a restart meets a new transport, which answers 400.
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      eventStore: request.path === "/resumable" ? new InMemoryEventStore() : undefined,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await oldServer().connect(transport);
  }
  await transport.handleRequest(request, response, request.body);
});

app.get("/sse", async (_, response) => {
  const transport = new SSEServerTransport("/messages", response);
  sessions.set(transport.sessionId, transport);
  await oldServer().connect(transport);
});
app.post("/messages", (request, response) => {
  const transport = sessions.get(request.query.sessionId);
  return transport ? transport.handlePostMessage(request, response, request.body) : response.sendStatus(400);
});

const listener = app.listen(Number(process.env.DEMO_PORT), "127.0.0.1", () => {
  const { port } = listener.address();
  app.all("/private", protect(app, new URL(`http://127.0.0.1:${port}/private`), require, log), serveModern);
  console.log(port);
});
