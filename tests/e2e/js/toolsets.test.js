// Every tool through both official SDKs, which check each result against the tool's output schema.
import assert from "node:assert/strict";
import { test } from "node:test";

import * as modern from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const info = { name: "test", version: "1" };
const replicas = [process.env.PADDOCK_URL, process.env.REPLICA_URL];
const authorization = `Bearer ${process.env.PADDOCK_API_KEY}`;

const eras = {
  legacy: (url, options) => [new Client(info), new StreamableHTTPClientTransport(url, options)],
  modern: (url, options) => [
    new modern.Client(info, { versionNegotiation: { mode: "auto" } }),
    new modern.StreamableHTTPClientTransport(url, options),
  ],
};

function alternatingFetch(path) {
  let posts = 0;
  return (_, init) => fetch(new URL(path, replicas[init.method === "POST" ? posts++ % 2 : 0]), init);
}

// The replicas listen on different ports.
const hostOf = (url) => new URL(url).hostname;

const scripts = {
  async "/mcp"(call) {
    const { templates } = await call("sandbox_templates");
    assert.ok(templates.some(({ template }) => template === "base"));
    const metadata = ["owner_lane=sdk"];
    const { sandbox_id } = await call("sandbox_create", { metadata });
    const on = (name, args) => call(name, { sandbox_id, ...args });
    assert.equal((await call("sandboxes_list", { metadata })).sandboxes[0].sandbox_id, sandbox_id);

    assert.equal((await on("sandbox_files_write", { path: "d/a", content: "é" })).size, 2);
    assert.equal((await on("sandbox_files_list", { path: "d" })).entries[0].name, "a");
    assert.equal((await on("sandbox_exec", { command: "cat d/a" })).stdout, "é");
    const { job_id } = await on("sandbox_exec", { command: "sleep 600", background: true });
    assert.equal((await on("sandbox_exec_output", { job_id, wait_seconds: 0 })).exit_code, null);
    assert.equal((await on("sandbox_exec_kill", { job_id })).exit_code, 137);
    const preview = await on("sandbox_preview_url", { port: 8000 });
    assert.ok(preview.url.endsWith(preview.token));
    assert.equal((await on("sandbox_preview_url", { port: 8000, access: "closed" })).url, undefined);

    assert.equal((await on("sandbox_pause")).status, "paused");
    assert.equal((await on("sandbox_resume")).status, "running");
    assert.equal((await on("sandbox_set_timeout", { on_timeout: "kill" })).on_timeout, "kill");

    const snapshot = await on("sandbox_snapshot");
    const { snapshot_id } = snapshot;
    assert.deepEqual((await on("snapshots_list")).snapshots, [snapshot]);
    await on("sandbox_files_write", { path: "d/a", content: "spoilt" });
    await on("sandbox_rollback", { snapshot_id });
    const copy = await call("sandbox_create", { template: snapshot_id, metadata });
    await call("snapshot_delete", { snapshot_id });
    const { sandbox_ids } = await on("sandbox_fork");
    for (const id of [sandbox_id, copy.sandbox_id, ...sandbox_ids])
      assert.equal((await call("sandbox_files_read", { sandbox_id: id, path: "d/a" })).content, "é");

    await on("sandbox_set_metadata", { metadata: ["task_status=finished"] });
    assert.equal((await on("sandbox_get")).metadata.task_status, "finished");
    await call("sandboxes_cleanup", { metadata, apply: true });
    const { sandboxes } = await call("sandboxes_list", { metadata });
    assert.deepEqual(sandboxes.map((one) => one.sandbox_id), [...sandbox_ids, copy.sandbox_id]);

    assert.equal((await call("execute_code", { language: "py", code: "print(6 * 7)" })).stdout, "42\n");

    const workspace = await call("sandbox_workspace", { name: "lasting" });
    assert.equal(workspace.created, true);
    for (const one of [...sandboxes, workspace])
      await call("sandbox_kill", { sandbox_id: one.sandbox_id });
  },

  async "/mcp/sandbox"(call) {
    assert.equal((await call("create_sandbox")).phase, "Ready");
    assert.equal((await call("fs_write", { path: "a", content: "é" })).bytes_written, 2);
    assert.equal((await call("fs_list")).entries[0].type, "file");
    assert.equal((await call("exec", { program: "cat", args: ["a"] })).stdout, "é");

    const args = ["-c", "echo up; exec sleep 600"];
    const { process_id } = await call("process_start", { program: "sh", args });
    while (!(await call("process_logs", { process_id })).entries.length);
    assert.equal((await call("process_kill", { process_id })).signalled, true);
    assert.equal((await call("process_get", { process_id, wait_seconds: 45 })).exit_code, 143);

    const snapshot = await call("create_snapshot");
    assert.deepEqual((await call("list_snapshots")).items, [snapshot]);
    await call("fs_write", { path: "a", content: "spoilt" });
    await call("rollback_sandbox", { snapshot_id: snapshot.id });
    assert.equal((await call("fs_read", { path: "a" })).content, "é");

    await call("pause_sandbox");
    assert.equal((await call("get_sandbox")).phase, "Paused");
    assert.equal((await call("resume_sandbox")).phase, "Ready");
    await call("update_sandbox_timeout", { idle_timeout_seconds: 600 });
    assert.equal((await call("keepalive_sandbox")).idle_timeout_seconds, 600);

    const port = await call("expose_port", { port: 8000 });
    const { ports } = await call("list_ports");
    assert.deepEqual(ports.map((one) => hostOf(one.preview_url)), [hostOf(port.preview_url)]);
    await call("revoke_port", { port: 8000 });
    const { series } = await call("get_sandbox_metrics", { step: 10 });
    assert.ok(series.find(({ metric }) => metric === "memory").points.at(-1).value > 0);
    assert.equal((await call("delete_sandbox")).deleted, true);
  },

  async "/mcp/code"(call) {
    assert.equal((await call("list_languages")).length, 8);
    const echo = { language: "bash", code: "cat", stdin: "é" };
    assert.equal((await call("execute_code", echo)).stdout, "é");
    const batch = await call("execute_batch", { executions: [{ ...echo, code: "exit 3" }, echo] });
    assert.deepEqual(batch.results.map(({ exit_code }) => exit_code), [3, 0]);
  },

  async "/mcp/named"(call) {
    const on = (name, args) => call(name, { sandbox: "web", ...args });
    const made = await call("create_sandbox", { name: "web", agent: "none", ports: ["80:8000"], tunnel: true });
    assert.equal(hostOf((await on("get_tunnel_url")).tunnel_url), hostOf(made.tunnel.tunnel_url));
    assert.equal((await on("disable_tunnel")).tunnel_url, null);
    assert.equal((await on("enable_tunnel")).port, 8000);
    assert.equal((await on("stop_sandbox")).status, "stopped");
    assert.equal((await on("start_sandbox")).status, "running");
    assert.equal((await on("exec_command", { command: "echo é; exit 3" })).exit_code, 3);
    assert.match((await on("get_logs")).logs, /command.start echo/);
    const { memory_limit_mb } = await on("get_resource_usage");
    assert.equal((await call("list_sandboxes")).sandboxes[0].usage.memory_limit_mb, memory_limit_mb);
    assert.equal((await on("delete_sandbox")).status, "deleted");
  },
};

for (const [era, make] of Object.entries(eras)) {
  for (const [path, script] of Object.entries(scripts)) {
    test(`${path}, ${era}`, async (t) => {
      const [client, transport] = make(new URL(path, replicas[0]), {
        requestInit: { headers: { authorization } },
        fetch: alternatingFetch(path),
      });
      await client.connect(transport);
      t.after(() => client.close());
      if (era === "modern") assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");

      const uncalled = new Set((await client.listTools()).tools.map(({ name }) => name));
      await script(async (name, args = {}) => {
        uncalled.delete(name);
        const result = await client.callTool({ name, arguments: args });
        assert.ok(!result.isError, `${name}: ${result.content[0].text}`);
        const value = JSON.parse(result.content[0].text);
        if (!Array.isArray(value)) assert.deepEqual(result.structuredContent, value);
        return value;
      });
      assert.deepEqual([...uncalled], []);
    });
  }
}

for (const protocol of [[], ["--protocol", "auto"]]) {
  test(`mcp-remote ${protocol.join(" ")}`, async (t) => {
    const headers = ["--header", "Authorization:${AUTHORIZATION}", "--header", "x-sandbox-name:far"];
    const args = [`${replicas[0]}/mcp`, "--transport", "http-only", ...headers, ...protocol];
    const env = { ...process.env, AUTHORIZATION: authorization };
    const client = new Client(info);
    await client.connect(new StdioClientTransport({ command: "mcp-remote", args, env, stderr: "ignore" }));
    t.after(() => client.close());

    assert.equal((await client.listTools()).tools.length, 22);
    await client.callTool({ name: "create_sandbox", arguments: {} });
    const slow = { program: "sh", args: ["-c", "sleep 2.5; echo grüß"] };
    const ran = await client.callTool({ name: "exec", arguments: slow });
    assert.equal(ran.structuredContent.stdout, "grüß\n");
    await client.callTool({ name: "delete_sandbox", arguments: {} });
  });
}
