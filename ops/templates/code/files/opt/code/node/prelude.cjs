// Loaded ahead of every JavaScript and TypeScript execution.

// One `import` makes the file a module, where pasted code still expects what CommonJS provides.
const { createRequire, Module } = require("node:module");
const file = `${process.cwd()}/main.js`;
const main = new Module(file);
Object.assign(globalThis, {
  require: Object.assign(createRequire(file), { main }),
  module: main,
  exports: main.exports,
  __filename: file,
  __dirname: process.cwd(),
});

// Node queues what a full pipe does not take, and would lose it at process.exit() or a kill.
for (const stream of [process.stdout, process.stderr]) {
  Reflect.get(stream, "_handle")?.setBlocking(true);
}
