// A module hook: a package that `import` does not find is looked for in the session's own.
import { pathToFileURL } from "url";

let parents = [];

export function initialize(directories) {
  parents = directories.map((directory) => pathToFileURL(directory).href);
}

export async function resolve(specifier, context, next) {
  try {
    return await next(specifier, context);
  } catch (error) {
    if (error.code === "ERR_MODULE_NOT_FOUND" && !/^[./]/.test(specifier)) {
      for (const parentURL of parents) {
        const found = await next(specifier, { ...context, parentURL }).catch(() => null);
        if (found) return found;
      }
    }
    throw error;
  }
}
