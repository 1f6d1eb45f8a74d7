// A child that works in another folder than its parent. See plan/folder.ts for the two ways.

import { mkdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import {
  type AgentSession,
  type Extension,
  type ExtensionAPI,
  getAgentDir,
  loadProjectContextFiles,
} from "@earendil-works/pi-coding-agent";
import { addPromptSection } from "../prompt-section.ts";
import { shellWord } from "../shell.ts";
import type { GuestConfig } from "./protocol.ts";
import { HOW_TO_LIFT, WRITING_TOOLS } from "./protocol.ts";

const SEARCH_TOOLS = ["grep", "find", "ls"];

/** Makes the tools work in a subfolder of the one in which Pi runs, and returns that subfolder. */
export function workInSubfolder(
  pi: ExtensionAPI,
  session: AgentSession,
  { path, hasContextFiles }: NonNullable<GuestConfig["subfolder"]>,
): string {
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

  // Gates judge the command as the model wrote it, so the change of folder is added when they are done.
  const runner = session.extensionRunner;
  const askGates = runner.emitToolCall.bind(runner);
  runner.emitToolCall = async (event) => {
    const decision = await askGates(event);
    const input: Record<string, unknown> = event.input;
    if (event.toolName === "bash") input.command = `cd ${shellWord(folder)} || exit; ${input.command}`;
    if (event.toolName === "powershell")
      input.command = `Set-Location -LiteralPath '${folder.replace(/['‘’‚‛]/g, "$&$&")}'; ${input.command}`;
    return decision;
  };
  return folder;
}

/** Carries the parent's settings into another project. Throws if a gate would go by other rules there. */
export function workElsewhere(
  pi: ExtensionAPI,
  session: AgentSession,
  { differentRules, settings, enabledModels }: NonNullable<GuestConfig["elsewhere"]>,
): void {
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

/** Gates judge a path by its text, or from the folder in which Pi runs. An MCP tool's `path` may be no file's. */
function makePathsAbsolute(pi: ExtensionAPI, folder: string): void {
  pi.on("tool_call", (event) => {
    const input: Record<string, unknown> = event.input;
    const path = SEARCH_TOOLS.includes(event.toolName) ? input.path || "." : input.path;
    // Pi gives a leading ~ and @ meanings of their own.
    if (typeof path === "string" && !path.startsWith("~") && !event.toolName.startsWith("mcp")) {
      input.path = resolve(folder, path.replace(/^@/, ""));
    }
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
