// A child that works in another folder than its parent. See plan/folder.ts for the two ways.

import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import {
  type ExtensionAPI,
  type ExtensionRunner,
  type ExtensionUIContext,
  getAgentDir,
  loadProjectContextFiles,
  type ToolCallEvent,
} from "@earendil-works/pi-coding-agent";
import { asQuestion, gatesOf } from "../gates.ts";
import { resolvePath } from "../paths.ts";
import { addPromptSection } from "../prompt-section.ts";
import { shellWord } from "../shell.ts";
import { oneAtATime } from "../waiting.ts";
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

/**
 * Gates judge a command as it was written, since an allowlist would not let a `cd` before it pass. They take its relative
 * paths from the folder in which Pi runs, so they are also asked about it with those paths written from there.
 */
function runShellsIn({ session }: Guest, folder: string): void {
  const changeFolder = new Map([
    ["bash", `cd ${shellWord(folder)} || exit; `],
    ["powershell", `Set-Location -LiteralPath '${folder.replace(/['‘’‚‛]/g, "$&$&")}'; `],
  ]);
  const runner = session.extensionRunner;
  const inTurn = oneAtATime();
  wrapMethod(runner, "emitToolCall", (runGates, event) =>
    inTurn(async () => {
      const prefix = changeFolder.get(event.toolName);
      if (!prefix) return runGates(event);
      const input: Record<string, unknown> = event.input;
      const command = respellPaths(String(input.command), folder, session.sessionManager.getCwd());
      const events = command === input.command ? [event] : [event, asQuestion(event.toolName, { command })];
      const decision = await askUserOnce(runner.getUIContext(), events, runGates);
      input.command = `${prefix}${input.command}`;
      return decision;
    }),
  );
}

/** Runs the gates on each spelling of one call, until they block it. The user's answers for the first hold for the next. */
async function askUserOnce(ui: ExtensionUIContext, events: ToolCallEvent[], runGates: ExtensionRunner["emitToolCall"]) {
  const answers: Promise<unknown>[] = [];
  let [asked, command] = [0, ""];
  const dialogs = ui as Record<"select" | "confirm", (...args: never[]) => Promise<unknown>>;
  const unwraps = (["select", "confirm"] as const).map((kind) =>
    wrapMethod(dialogs, kind, (show, ...args) => {
      // A dialog of this child's own children may come at the same time.
      if (!args.join().includes(command)) return show(...args);
      answers[asked] ??= show(...args);
      return answers[asked++] as Promise<unknown>;
    }),
  );
  try {
    for (const event of events) {
      [asked, command] = [0, String((event.input as { command: unknown }).command)];
      const decision = await runGates(event);
      if (decision?.block) return decision;
    }
    return undefined;
  } finally {
    for (const unwrap of unwraps) unwrap();
  }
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
