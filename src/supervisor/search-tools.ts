import { fileURLToPath } from "node:url";
import { createFindTool, createGrepTool } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import type { RunDeps } from "../run/run.ts";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const TOOLS = { grep: createGrepTool, find: createFindTool };

/**
 * Pi downloads `rg` and `fd` when its grep and find tools first run, which an offline child cannot do.
 * So each tool runs once here. One that still fails is named in the result, with Pi's reason.
 */
export function searchToolFetcher(): RunDeps["ensureSearchTools"] {
  const problems = new Map<string, Promise<string[]>>();
  return async ({ child }) => {
    const { required, optional, inherited } = child.guest.tools;
    const isNeeded = (name: string) => [...required, ...optional].includes(name) || inherited?.[name];
    const needed = Object.entries(TOOLS).filter(([name]) => isNeeded(name));
    for (const [name, create] of needed) if (!problems.has(name)) problems.set(name, tryTool(name, create));
    return (await Promise.all(needed.map(([name]) => problems.get(name) ?? []))).flat();
  };
}

async function tryTool(name: string, create: (typeof TOOLS)[keyof typeof TOOLS]): Promise<string[]> {
  try {
    await create(HERE).execute("probe", { pattern: "probe", limit: 1 });
    return [];
  } catch (error) {
    return [`Its ${name} tool cannot work until the user fixes this: ${messageOf(error)}`];
  }
}
