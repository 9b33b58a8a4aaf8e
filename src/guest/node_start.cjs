// Loaded before every Node.js program: lets `require` and `import` find the session's packages,
// which lie outside the workspace.
"use strict";
const fs = require("fs");
const Module = require("module");
const path = require("path");

const directories = (process.env.LLM_SANDBOX_NODE_PATH || "").split(":").filter(fs.existsSync);

if (directories.length > 0) {
  const given = (process.env.NODE_PATH || "").split(":").filter(Boolean);
  process.env.NODE_PATH = [...new Set([...directories, ...given])].join(":");
  Module._initPaths();
  // `import` ignores NODE_PATH. The hook runs on a thread of its own, which loads this file too.
  if (Module.register && require("worker_threads").isMainThread) {
    const hook = require("url").pathToFileURL(path.join(__dirname, "node_resolve.mjs"));
    Module.register(hook, { data: directories });
  }
}

// Generated code often mixes the two. In a module `require.main` is undefined, so this `module`
// makes `require.main === module` true without looking like CommonJS to a library.
const main = process.argv[1] || "";
if (/^sandbox-main\b.*\.m?js$/.test(path.basename(main))) {
  const names = {
    require: Module.createRequire(main),
    module: undefined,
    __filename: main,
    __dirname: path.dirname(main),
  };
  for (const [name, value] of Object.entries(names)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}
