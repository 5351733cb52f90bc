// A Jupyter kernel. Usage: node kernel.js javascript|typescript CONNECTION_FILE

import { stripTypeScriptTypes } from "node:module";
import { StringDecoder } from "node:string_decoder";
import { inspect } from "node:util";
import { evaluate } from "./evaluate.js";
import { Wire } from "./wire.js";

const [language, connectionFile] = process.argv.splice(2);
const wire = new Wire(connectionFile);

/** The latest execution, to which all output belongs. @type {import("./wire.js").Request | undefined} */
let current;
let count = 0;
let interrupt = () => {};

/** @param {"stdout" | "stderr"} name */
function capture(name) {
  const decoder = new StringDecoder();
  /** @param {string | Uint8Array} data @param {unknown[]} rest */
  process[name].write = (data, ...rest) => {
    wire.publish("stream", { name, text: decoder.write(Buffer.from(data)) }, current);
    const done = rest.at(-1);
    if (typeof done === "function") process.nextTick(done);
    return true;
  };
}

/** For the bridge, which sets variables for one cell. */
const environment = {
  /** @type {Record<string, string | undefined>} */
  saved: {},
  /** @param {Record<string, string>} variables */
  assign: (variables) => Object.assign(process.env, variables),
  save: () => (environment.saved = { ...process.env }),
  /** @param {Record<string, string>} variables */
  restore(variables) {
    for (const name of Object.keys(variables)) {
      if (name in environment.saved) process.env[name] = environment.saved[name];
      else delete process.env[name];
    }
  },
};

/** @param {unknown} value */
function formats(value) {
  const text = { "text/plain": inspect(value, { depth: 4 }) };
  if (!Array.isArray(value) && value?.constructor !== Object) return text;
  try {
    return { ...text, "application/json": JSON.parse(JSON.stringify(value)) };
  } catch {
    return text;
  }
}

/** @param {unknown} thrown */
function describeError(thrown) {
  if (!(thrown instanceof Error)) return { ename: "Error", evalue: inspect(thrown), traceback: [] };
  const lines = (thrown.stack ?? "").split("\n");
  const ours = lines.findIndex((line) => line.includes("(node:inspector:"));
  return { ename: thrown.name, evalue: thrown.message, traceback: ours < 0 ? lines : lines.slice(0, ours) };
}

/** @param {string} code */
function run(code) {
  const script = language === "typescript" ? stripTypeScriptTypes(code, { mode: "transform" }) : code;
  return new Promise((resolve, reject) => {
    interrupt = () => reject(new Error("The cell was interrupted"));
    evaluate(script, `cell-${count}`).then(resolve, reject);
  });
}

/** @param {import("./wire.js").Request} request */
async function execute(request) {
  const { code, silent } = request.content;
  current = request;
  const counted = { execution_count: silent ? count : ++count };
  if (!silent) wire.publish("execute_input", { code, ...counted }, request);
  try {
    const value = await run(code);
    if (!silent && value !== undefined) {
      wire.publish("execute_result", { data: formats(value), metadata: {}, ...counted }, request);
    }
    return { status: "ok", ...counted };
  } catch (thrown) {
    const error = describeError(thrown);
    wire.publish("error", error, request);
    return { status: "error", ...error, ...counted };
  }
}

/** @type {Record<string, (request: import("./wire.js").Request) => object>} */
const handlers = {
  execute_request: execute,
  kernel_info_request: () => ({
    status: "ok",
    protocol_version: "5.3",
    implementation: "paddock",
    language_info: { name: language, version: process.versions.node },
  }),
  shutdown_request: () => process.exit(),
};

/** @param {import("zeromq").Router} socket */
async function serve(socket) {
  for await (const request of wire.requests(socket)) {
    wire.publish("status", { execution_state: "busy" }, request);
    const handle = handlers[request.header.msg_type];
    if (handle) await wire.reply(socket, request, await handle(request));
    wire.publish("status", { execution_state: "idle" }, request);
  }
}

Object.defineProperty(globalThis, "paddockEnvironment", { value: environment });
await wire.listen();
capture("stdout");
capture("stderr");
process.on("SIGINT", () => interrupt());
process.on("uncaughtException", (error) => console.error("Uncaught", error));
await Promise.all([serve(wire.shell), serve(wire.control)]);
