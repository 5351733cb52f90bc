// Loaded ahead of every JavaScript and TypeScript execution.

// One `import` makes the file a module, where pasted code still expects `require`.
globalThis.require = require("node:module").createRequire(`${process.cwd()}/`);

// Node queues what a full pipe does not take, and would lose it at process.exit() or a kill.
for (const stream of [process.stdout, process.stderr]) {
  Reflect.get(stream, "_handle")?.setBlocking(true);
}
