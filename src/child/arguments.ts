import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Args, CONFIG_DIR_NAME, getAgentDir, getPackageDir } from "@earendil-works/pi-coding-agent";
import { expandHome } from "../files.ts";

export interface Loadout {
  provider: string;
  model: string;
  thinking: string;
  /** An allowlist. Absent means what the parent's flags allow. */
  tools?: string[];
  excludeTools: string[];
  /** An exact list. Absent means the parent's. */
  extensions?: string[];
  approve?: boolean;
}

const GUEST = fileURLToPath(new URL("../guest/guest.ts", import.meta.url));
const MCP_TOOL = /^mcp__|_mcp_resource|\*/;

/** The command that starts this same Pi install. `process.argv` would be the host application under Pi's SDK. */
export function thisPi(): string[] {
  if (!/^(node|bun)/i.test(basename(process.execPath))) return [process.execPath];
  const root = getPackageDir();
  return [process.execPath, join(root, JSON.parse(readFileSync(join(root, "package.json"), "utf8")).bin.pi)];
}

/** A child's arguments, all but its session. `parent` is the parent's own command line. */
export function childArguments(loadout: Loadout, parent: Args): string[] {
  const each = (flag: string, values: string[] = []) => values.flatMap((value) => [flag, value]);
  const when = (flag: string, on: unknown) => (on ? [flag] : []);
  const paths = (values: string[] = []) => values.map((value) => locate(value, process.cwd()));
  const prompts = (values: string[] = []) => values.map((value) => (existsSync(value) ? resolve(value) : value));

  const { tools, excludeTools, extensions, approve } = loadout;
  // Pi lets MCP tools through an allowlist unless some entry starts with mcp__.
  const allowed = tools ? [...tools, "mcp__"] : parent.tools;
  return [
    ...["--mode", "rpc", "--provider", loadout.provider, "--model", loadout.model, "--thinking", loadout.thinking],
    ...each("--extension", [GUEST, ...(extensions ?? paths(parent.extensions))]),
    ...when("--no-extensions", extensions ?? parent.noExtensions),
    ...each("--tools", allowed && [allowed.join(",")]),
    ...each("--exclude-tools", excludeTools.length > 0 ? [excludeTools.join(",")] : []),
    ...when("--no-tools", !tools && parent.noTools),
    ...when("--no-builtin-tools", !tools && parent.noBuiltinTools),
    ...when("--no-mcp", parent.noMcp || (tools && !tools.some((name) => MCP_TOOL.test(name)))),
    ...each("--skill", paths(parent.skills)),
    ...when("--no-skills", parent.noSkills),
    ...each("--prompt-template", paths(parent.promptTemplates)),
    ...when("--no-prompt-templates", parent.noPromptTemplates),
    ...when("--no-context-files", parent.noContextFiles),
    ...each("--system-prompt", prompts(parent.systemPrompt ? [parent.systemPrompt] : [])),
    ...each("--append-system-prompt", prompts(parent.appendSystemPrompt)),
    ...when(approve ? "--approve" : "--no-approve", approve !== undefined),
  ];
}

export const isPackageSource = (source: string) => /^(npm|git|github|https?|ssh):/.test(source);

/** Makes a local path absolute, since the child may run elsewhere. Pi's other sources stay as they are. */
export function locate(source: string, base: string): string {
  if (isPackageSource(source) || source.startsWith("builtin:")) return source;
  if (source.startsWith("file://")) return fileURLToPath(source);
  return resolve(base, expandHome(source));
}

const CONFIG = "settings.json models.json auth.json trust.json mcp.json SYSTEM.md APPEND_SYSTEM.md extensions skills";
const CONTEXT = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md"];

/** Changes when the files that Pi reads only at start-up do, so that a child started early can be told stale. */
export function configStamp(cwd: string): string {
  const dirs = [getAgentDir(), join(cwd, CONFIG_DIR_NAME)];
  const files = dirs.flatMap((dir) => [...CONFIG.split(" "), ...CONTEXT].map((name) => join(dir, name)));
  for (let dir = cwd, last = ""; dir !== last; last = dir, dir = dirname(dir)) {
    files.push(...CONTEXT.map((name) => join(dir, name)));
  }
  return files.map((file) => existsSync(file) && statSync(file).mtimeMs).join();
}
