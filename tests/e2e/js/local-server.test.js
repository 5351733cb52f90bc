// `paddock mcp` through both official SDKs, in both eras and over both transports.
import assert from "node:assert/strict";
import { test } from "node:test";

import * as modern from "@modelcontextprotocol/client";
import * as modernStdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const info = { name: "test", version: "1" };
const program = { command: "paddock", args: ["mcp"], env: process.env };
const url = new URL(process.env.LOCAL_URL);
const keyed = {
  requestInit: { headers: { Authorization: `Bearer ${process.env.PADDOCK_API_KEY}` } },
};
const modernClient = () => new modern.Client(info, { versionNegotiation: { mode: "auto" } });

const ways = {
  "legacy stdio": () => [new Client(info), new StdioClientTransport(program)],
  "legacy http": () => [new Client(info), new StreamableHTTPClientTransport(url, keyed)],
  "modern stdio": () => [modernClient(), new modernStdio.StdioClientTransport(program)],
  "modern http": () => [modernClient(), new modern.StreamableHTTPClientTransport(url, keyed)],
};

for (const [way, make] of Object.entries(ways)) {
  test(way, async (t) => {
    const [client, transport] = make();
    await client.connect(transport);
    t.after(() => client.close());
    if (way.startsWith("modern")) assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
    const call = (name, args) => client.callTool({ name, arguments: args });

    const { tools } = await client.listTools();
    assert.equal(tools.at(-1).name, "handoff_session");
    assert.equal((await call("handoff_session", { nosuch: "x" })).isError, true);

    const { sandbox_id } = (await call("sandbox_create", {})).structuredContent;
    // Long enough for the answer to come as an event stream.
    const done = await call("sandbox_exec", { sandbox_id, command: "sleep 2.5; echo grüß" });
    assert.equal(done.structuredContent.stdout, "grüß\n");
    assert.equal((await call("sandbox_kill", { sandbox_id })).isError ?? false, false);
  });
}
