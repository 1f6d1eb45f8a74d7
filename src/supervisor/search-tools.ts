import { fileURLToPath } from "node:url";
import { createFindTool, createGrepTool } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import type { Plan } from "../plan/plan.ts";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const TOOLS = { grep: createGrepTool, find: createFindTool };

/**
 * Pi downloads `rg` and `fd` when its grep and find tools first run, which an offline child cannot do.
 * So each runs once here. One that still fails is named in the result, with Pi's reason.
 */
export function searchToolSupplier(): (plan: Plan) => Promise<string[]> {
  const tried = new Map<string, Promise<string[]>>();
  return async ({ brief }) => {
    const needed = Object.entries(TOOLS).filter(([name]) => brief.required.includes(name) || brief.inherited?.[name]);
    const attempts = needed.map(([name, create]) => {
      const attempt = () => create(HERE).execute("probe", { pattern: "probe", limit: 1 });
      const failure = (error: unknown) => [
        `Its ${name} tool cannot work until the user fixes this: ${messageOf(error)}`,
      ];
      if (!tried.has(name))
        tried.set(
          name,
          attempt().then(() => [], failure),
        );
      return tried.get(name) ?? [];
    });
    return (await Promise.all(attempts)).flat();
  };
}
