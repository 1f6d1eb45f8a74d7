// Pi's names for the tools that a file names.
import { matchesAny } from "../tool-filter.ts";
import { DIALECTS, type Dialect, fold, PI_TOOLS } from "./dialects.ts";

const OWN = new Map(PI_TOOLS.map((tool) => [fold(tool), tool]));

/** Each dialect's tools by `fold`ed name. */
const TABLES = new Map(
  DIALECTS.map((dialect) => {
    const entries = Object.entries(dialect.tools ?? {});
    return [dialect, new Map(entries.map(([name, tools]) => [fold(name), tools.split(" ")]))];
  }),
);

/** Every `fold`ed name that stands for a built-in tool, with that tool. */
export const TOOLS = new Map([
  ...[...TABLES.values()].flatMap((table) => [...table].map(([name, tools]) => [name, String(tools[0])] as const)),
  ...OWN,
]);

/** The read-only git commands that `git_read` stands in for, as a permission pattern writes them. */
export const READING_GIT =
  /^git (status|diff|log|show|blame|grep|shortlog|describe|ls-files|ls-tree|rev-parse|rev-list|merge-base|cat-file|branch --(list|show-current))(:?\*| [^;&|<>`$]*)?$/;

/** The other tools whose spelling `written` is. */
export function dialectsOfTool(written: string): Dialect[] {
  if (PI_TOOLS.includes(written)) return [];
  const folded = fold(written);
  const isInTable = (dialect: Dialect) => !OWN.has(folded) && TABLES.get(dialect)?.has(folded);
  return DIALECTS.filter((each) => isInTable(each) || each.absent?.test(written) || each.spelling?.test(written));
}

/**
 * Pi's tools for a name, or none when Pi has nothing like it. An unknown name may be an extension's, and stays.
 * `dialects` are the tools that the file was written for.
 */
export function toolsFor(written: string, dialects = dialectsOfTool(written)): string[] {
  // In Claude Code a server's name alone stands for all its tools.
  const own = /^mcp__(.+)/i.exec(written)?.[1];
  if (own) return [mcpName(/__|\*/.test(own) ? own : `${own}__*`)];
  const ofExtension = /^ext:.*\/(.+)/.exec(written)?.[1];
  if (ofExtension) return PI_TOOLS.some((tool) => matchesAny([ofExtension], tool)) ? [] : [ofExtension];

  const member = dialects.map(({ grouped }) => grouped?.exec(written)?.[1]).find(Boolean);
  const name = member?.replace("*", written.replace(/\/.*/, "")) ?? written;
  const folded = name.includes("*") ? "" : fold(name);
  const known = dialects.map((dialect) => TABLES.get(dialect)?.get(folded)).find(Boolean) ?? TOOLS.get(folded);
  if (known) return [known].flat();
  if (member) return [];

  const [, server, tool = "*"] = dialects.map(({ mcp }) => mcp?.exec(written)).find(Boolean) ?? [];
  if (server) return [mcpName(`${server}__${tool}`)];
  const isAbsent = written === "LSP" || /[/:]/.test(written) || dialects.some(({ absent }) => absent?.test(written));
  return isAbsent ? [] : [written];
}

/** Pi writes `_` for each character of an MCP name that is not a letter or digit. */
function mcpName(name: string): string {
  return `mcp__${name.replace(/[^\w*]/g, "_")}`;
}
