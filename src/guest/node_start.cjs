// Loaded before every Node.js program: lets `require` and `import` find the session's packages,
// which lie outside the workspace.
"use strict";
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { pathToFileURL } = require("url");

const pauses = "LLM_SANDBOX_PAUSE" in process.env;
delete process.env.LLM_SANDBOX_PAUSE;

const directories = (process.env.LLM_SANDBOX_NODE_PATH || "").split(":").filter(fs.existsSync);

// `import` ignores NODE_PATH. node_resolve.mjs does the same for versions before 25.
function resolve(specifier, context, next) {
  try {
    return next(specifier, context);
  } catch (error) {
    if (error.code === "ERR_MODULE_NOT_FOUND" && !/^[./]/.test(specifier)) {
      for (const directory of directories) {
        try {
          return next(specifier, { ...context, parentURL: pathToFileURL(directory).href });
        } catch {
          continue;
        }
      }
    }
    throw error;
  }
}

if (directories.length > 0) {
  const given = (process.env.NODE_PATH || "").split(":").filter(Boolean);
  process.env.NODE_PATH = [...new Set([...directories, ...given])].join(":");
  Module._initPaths();
  if (parseInt(process.versions.node, 10) >= 25) {
    Module.registerHooks({ resolve });
  } else if (Module.register && require("worker_threads").isMainThread) {
    // This hook runs on a thread of its own, which loads this file too.
    const hook = pathToFileURL(path.join(__dirname, "node_resolve.mjs"));
    Module.register(hook, { data: directories });
  }
}

// After the workspace, npx looks among the global commands. Those are then the session's.
const [, main = "", ...words] = process.argv;
const tool = path.basename(main).replace(/-cli\.js$/, "");
if (tool === "npx" || (tool === "npm" && ["exec", "x"].includes(words.shift()))) {
  const command = words.find((word) => !word.startsWith("-"));
  const prefix = ["own", "shared"]
    .map((name) => path.join(__dirname, "npx", name))
    .find((candidate) => command && fs.existsSync(path.join(candidate, "bin", command)));
  if (prefix) process.env.npm_config_prefix = prefix;
}

// Generated code often mixes the two. In a module `require.main` is undefined, so this `module`
// makes `require.main === module` true without looking like CommonJS to a library.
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

// It was started before its call: see src/agent/system/pausing.h.
if (pauses) {
  // Node would load and compile this for the first output, which takes longer than the rest of a
  // short program. Neither touches a descriptor, reads a variable or schedules anything.
  new (require("net").Socket)();
  new console.Console({ stdout: { write() {} }, ignoreErrors: false, colorMode: false }).log(1, "");
  fs.writeSync(4, ".");
  if (fs.readSync(5, Buffer.alloc(1)) === 0) process.exit(1);
  [4, 5].forEach((fd) => fs.closeSync(fd));
}
