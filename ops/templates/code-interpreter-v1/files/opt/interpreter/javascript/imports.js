// A cell is a script, so that its variables last, and a script cannot hold import or export.

import { parse } from "acorn";

export const IMPORT = "paddockImport";

/** @typedef {{ start: number, end: number, text: string }} Edit */

/** @param {import("acorn").ImportDeclaration} node @param {string} code */
function declarations(node, code) {
  const attributes = node.attributes.map(({ start, end }) => code.slice(start, end));
  const module = `await ${IMPORT}(${node.source.raw}, { with: { ${attributes.join(", ")} } })`;
  const bindings = node.specifiers.map((specifier) => {
    if (specifier.type === "ImportNamespaceSpecifier") return `${specifier.local.name} = ${module}`;
    const name = "imported" in specifier ? code.slice(specifier.imported.start, specifier.imported.end) : "default";
    return `{ ${name}: ${specifier.local.name} } = ${module}`;
  });
  return `const ${bindings.join(", ") || `{} = ${module}`};`;
}

/** @param {import("acorn").Program["body"][number]} node @param {string} code @returns {Edit[]} */
function editsOf(node, code) {
  const { start, end } = node;
  if (node.type === "ImportDeclaration") return [{ start, end, text: declarations(node, code) }];
  if (node.type !== "ExportNamedDeclaration" && node.type !== "ExportDefaultDeclaration") return [];
  return [{ start, end: node.declaration?.start ?? end, text: ";" }];
}

/** Code that does not parse is returned as it is, for V8 to complain of. @param {string} code */
export function rewriteImports(code) {
  /** @type {import("acorn").Token[]} */
  const tokens = [];
  let program;
  try {
    program = parse(code, {
      ecmaVersion: "latest",
      allowImportExportEverywhere: true,
      allowAwaitOutsideFunction: true,
      onToken: tokens,
    });
  } catch {
    return code;
  }

  const edits = program.body.flatMap((node) => editsOf(node, code));
  tokens.forEach(({ type, start, end }, i) => {
    const isCall = type.keyword === "import" && tokens[i + 1].type.label === "(";
    if (isCall && !tokens[i - 1]?.type.label.endsWith(".")) edits.push({ start, end, text: IMPORT });
  });
  edits.sort((a, b) => b.start - a.start);
  return edits.reduce((text, edit) => text.slice(0, edit.start) + edit.text + text.slice(edit.end), code);
}
