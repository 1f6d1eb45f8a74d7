// A child that works in another folder than its parent. See plan/folder.ts for the two ways.

import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { type ExtensionAPI, getAgentDir, loadProjectContextFiles } from "@earendil-works/pi-coding-agent";
import { gatesOf } from "../gates.ts";
import { resolvePath } from "../paths.ts";
import { addPromptSection } from "../prompt-section.ts";
import { shellWord } from "../shell.ts";
import { wrapMethod } from "../wrap.ts";
import { type Guest, type GuestConfig, HOW_TO_LIFT } from "./protocol.ts";
import { respellPaths } from "./respell.ts";

type WorkFolder = NonNullable<GuestConfig["workFolder"]>;
type Elsewhere = NonNullable<GuestConfig["elsewhere"]>;

const SEARCH_TOOLS = ["grep", "find", "ls"];
const FILE_TOOLS = [...SEARCH_TOOLS, "read", "edit", "write"];

/** Makes the tools work in another folder than the one in which Pi runs, and returns that folder. */
export function moveTools(guest: Guest, { path, hasContextFiles }: WorkFolder): string {
  const { pi, session } = guest;
  const root = session.sessionManager.getCwd();
  const folder = join(root, path);
  // A worktree lacks a folder that is empty or ignored.
  mkdirSync(folder, { recursive: true });
  process.env.PI_SUBAGENT_WORK_FOLDER = folder;
  makePathsAbsolute(pi, folder);
  addPromptSection(pi, "folder", (options) => {
    options.cwd = folder;
    if (hasContextFiles) options.contextFiles = loadProjectContextFiles({ cwd: folder, agentDir: getAgentDir() });
    return `Give tools other than the file tools and the shell absolute paths, since they start from ${root}.`;
  });

  runShellsIn(guest, folder);
  return folder;
}

/** Gates take relative paths from the folder in which Pi runs, and would not let a `cd` before each command pass. */
function runShellsIn({ session }: Guest, folder: string): void {
  const changeFolder = new Map([
    ["bash", `cd ${shellWord(folder)} || exit; `],
    ["powershell", `Set-Location -LiteralPath '${folder.replace(/['‘’‚‛]/g, "$&$&")}'; `],
  ]);
  wrapMethod(session.extensionRunner, "emitToolCall", async (runGates, event) => {
    const prefix = changeFolder.get(event.toolName);
    if (!prefix) return runGates(event);
    const input: Record<string, unknown> = event.input;
    const written = String(input.command);
    const respelt = respellPaths(written, folder, session.sessionManager.getCwd());
    input.command = respelt;
    let decision = await runGates(event);
    if (respelt !== written && !decision?.block) {
      const isRewritten = input.command !== respelt;
      input.command = written;
      // A gate that rewrites commands, as some sandboxes do, has to rewrite the one that runs.
      if (isRewritten) decision = await runGates(event);
    }
    input.command = `${prefix}${input.command}`;
    return decision;
  });
}

/** Carries the parent's settings into another project. Throws if a gate would go by other rules there. */
export function workElsewhere({ pi, session }: Guest, { differentRules, settings, enabledModels }: Elsewhere): void {
  const hasGates = gatesOf(session).length > 0;
  const file = differentRules.find((each) => hasGates || restrictsPiItself(each));
  if (file) {
    const advice = 'leave out "cwd", and name the folder in the prompt';
    throw new Error(`The rules in ${file} hold in only one of the two folders; ${advice}. ${HOW_TO_LIFT}`);
  }
  const overrides = { subagent: settings, ...(enabledModels.length > 0 && { enabledModels }) };
  session.settingsManager.applyOverrides(overrides);
  makePathsAbsolute(pi, session.sessionManager.getCwd());
}

/** Gates judge a path by its text, or from the folder in which Pi runs. Another tool's `path` may be no file's. */
function makePathsAbsolute(pi: ExtensionAPI, folder: string): void {
  pi.on("tool_call", (event, { cwd }) => {
    const input: Record<string, unknown> = event.input;
    const path = SEARCH_TOOLS.includes(event.toolName) ? input.path || "." : input.path;
    if (typeof path !== "string" || event.toolName.startsWith("mcp")) return;
    const place = resolvePath(path, folder);
    if (FILE_TOOLS.includes(event.toolName) || (folder !== cwd && existsSync(place))) input.path = place;
  });
}

/** With no extension at all, a project can switch off MCP servers and run every command through a sandbox. */
function restrictsPiItself(file: string): boolean {
  const text = readFileSync(file, "utf8");
  if (basename(file) === "mcp.json") return /"enabled":\s*false|"disabled":\s*true/.test(text);
  return basename(file) === "settings.json" && /"shell(CommandPrefix|Path)"/.test(text);
}
