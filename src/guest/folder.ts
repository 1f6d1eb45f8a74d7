// A child that works in another folder than its parent. See plan/folder.ts for the two ways.

import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import {
  type Extension,
  type ExtensionAPI,
  getAgentDir,
  loadProjectContextFiles,
} from "@earendil-works/pi-coding-agent";
import { resolvePath } from "../paths.ts";
import { addPromptSection } from "../prompt-section.ts";
import { shellWord } from "../shell.ts";
import { wrapMethod } from "../wrap.ts";
import { type Guest, type GuestConfig, HOW_TO_LIFT, WRITING_TOOLS } from "./protocol.ts";

type Subfolder = NonNullable<GuestConfig["subfolder"]>;
type Elsewhere = NonNullable<GuestConfig["elsewhere"]>;

const SEARCH_TOOLS = ["grep", "find", "ls"];
const FILE_TOOLS = [...SEARCH_TOOLS, "read", "edit", "write"];

/** Makes the tools work in a subfolder of the one in which Pi runs, and returns that subfolder. */
export function workInSubfolder(guest: Guest, { path, hasContextFiles }: Subfolder): string {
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

/**
 * Gates judge a command as the model wrote it, since their rules may be about its first word. Unless one of them had
 * the user judge it, they are then asked about the command as it runs, which shows where its relative paths lead.
 */
function runShellsIn({ pi, session }: Guest, folder: string): void {
  const changeFolder = new Map([
    ["bash", `cd ${shellWord(folder)} || exit; `],
    ["powershell", `Set-Location -LiteralPath '${folder.replace(/['‘’‚‛]/g, "$&$&")}'; `],
  ]);
  let dialogs = 0;
  pi.on("ui_prompt_start", ({ kind }) => {
    // A custom screen never reaches the user from a child.
    if (kind !== "custom") dialogs++;
  });
  wrapMethod(session.extensionRunner, "emitToolCall", async (askGates, event) => {
    const dialogsBefore = dialogs;
    const decision = await askGates(event);
    const prefix = changeFolder.get(event.toolName);
    if (!prefix || decision?.block) return decision;
    const input: Record<string, unknown> = event.input;
    input.command = `${prefix}${input.command}`;
    // A gate that rewrites commands has done so already, so it gets a copy.
    return dialogs > dialogsBefore ? decision : askGates({ ...event, input: { ...input } } as typeof event);
  });
}

/** Carries the parent's settings into another project. Throws if a gate would go by other rules there. */
export function workElsewhere({ pi, session }: Guest, { differentRules, settings, enabledModels }: Elsewhere): void {
  const hasGates = session.resourceLoader.getExtensions().extensions.slice(1).some(isGate);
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

function isGate({ path, handlers, tools }: Extension): boolean {
  return !path.startsWith("builtin:") && (handlers.has("tool_call") || WRITING_TOOLS.some((name) => tools.has(name)));
}

/** With no extension at all, a project can switch off MCP servers and run every command through a sandbox. */
function restrictsPiItself(file: string): boolean {
  const text = readFileSync(file, "utf8");
  if (basename(file) === "mcp.json") return /"enabled":\s*false|"disabled":\s*true/.test(text);
  return basename(file) === "settings.json" && /"shell(CommandPrefix|Path)"/.test(text);
}
