// Runs cells as a browser's console does: `await` works at the top, and names can be declared again.

import { Session } from "node:inspector/promises";
import { createRequire } from "node:module";
import vm from "node:vm";
import { IMPORT, rewriteImports } from "./imports.js";

const session = new Session();
session.connect();

const origin = `${process.cwd()}/cell.js`;
/** @type {unknown} */
let received;

for (const [name, value] of Object.entries({
  require: createRequire(origin),
  [IMPORT]: vm.compileFunction("return import(name, options)", ["name", "options"], {
    filename: origin,
    importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  }),
  paddockReceive: (/** @type {unknown} */ value) => (received = value),
})) {
  Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
}

/** The inspector hands out references, of which this makes values again.
 * @param {import("node:inspector").Runtime.RemoteObject} reference */
async function dereference({ objectId, value, unserializableValue }) {
  const global = await session.post("Runtime.evaluate", { expression: "globalThis", objectGroup: "cell" });
  await session.post("Runtime.callFunctionOn", {
    objectId: global.result.objectId,
    functionDeclaration: "function (value) { paddockReceive(value); }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  await session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  return received;
}

/** Until the cell first awaits, only vm can stop it. @param {() => void} begin */
function interruptibly(begin) {
  vm.runInNewContext("begin()", { begin }, { breakOnSigint: true });
}

/** Returns the cell's last value, awaited, or throws what the cell threw.
 * @param {string} code @param {string} name @returns {Promise<unknown>} */
export async function evaluate(code, name) {
  /** @type {import("node:inspector").Runtime.EvaluateParameterType & { replMode: boolean }} */
  const request = {
    expression: `${rewriteImports(code)}\n//# sourceURL=${name}`,
    replMode: true,
    awaitPromise: true,
    objectGroup: "cell",
  };
  /** @type {import("node:inspector").Runtime.EvaluateReturnType} */
  const { result, exceptionDetails } = await new Promise((resolve) => {
    interruptibly(() => resolve(session.post("Runtime.evaluate", request)));
  });
  if (exceptionDetails) throw await dereference(exceptionDetails.exception ?? result);
  return dereference(result);
}
