// Permission gates: the extensions that judge tool calls, or replace the tools that write.

import { statSync } from "node:fs";
import { basename } from "node:path";
import {
  AgentSession,
  type Extension,
  type ExtensionAPI,
  getAgentDir,
  type ToolCallEvent,
} from "@earendil-works/pi-coding-agent";
import { isFile, textOf } from "./files.ts";
import { WRITING_TOOLS } from "./names.ts";
import { isInside } from "./paths.ts";
import { wrapMethod } from "./wrap.ts";

/** Marks a call that is only put to the gates, and never run. Each extension has its own copy of this module. */
const QUESTION = Symbol.for("pi-subagent:question");

/** Pi does not hand an extension its session, but does call the session on the extension's behalf. */
export function sessionOf(pi: ExtensionAPI): AgentSession {
  let session: AgentSession | undefined;
  const unwrap = wrapMethod(AgentSession.prototype, "getActiveToolNames", function (original) {
    session = this;
    return original();
  });
  pi.getActiveTools();
  unwrap();
  if (!session)
    throw new Error("This release of Pi does not show pi-subagent its permission gates; update pi-subagent.");
  return session;
}

/** The entry files of the gates that a session has loaded. */
export function gatesOf({ resourceLoader }: AgentSession): string[] {
  const isGate = ({ handlers, tools }: Extension) =>
    handlers.has("tool_call") || WRITING_TOOLS.some((name) => tools.has(name));
  const isOthers = ({ path }: Extension) => !path.startsWith("builtin:") && basename(path) !== "guest.ts";
  const { extensions } = resourceLoader.getExtensions();
  return extensions.flatMap((each) => (isOthers(each) && isGate(each) ? each.resolvedPath : []));
}

/**
 * Returns the function that finds a gate of the project's whose entry file is no longer as it was when Pi loaded it, as
 * after a switch of branches. A child would load what is there now.
 */
export function watchProjectGates(session: AgentSession, loadedAt: number): () => string | undefined {
  const cwd = session.sessionManager.getCwd();
  const own = gatesOf(session).filter((file) => isInside(cwd, file) && !isInside(getAgentDir(), file));
  const isAsLoaded = (file: string) => isFile(file) && statSync(file).ctimeMs <= loadedAt;
  const loaded = new Map(own.filter(isAsLoaded).map((file) => [file, textOf(file)]));
  return () => own.find((file) => textOf(file) !== loaded.get(file));
}

/** Resolves with the reason why the gates would block a call, whether or not that tool is active. Nothing is run. */
export async function askGates(session: AgentSession, toolName: string, input: object): Promise<string | undefined> {
  const decision = await session.extensionRunner.emitToolCall(asQuestion(toolName, input));
  return decision?.block ? (decision.reason ?? "A permission gate blocked it.") : undefined;
}

/** Makes a call on `path`, and tells whether the gates stopped it. Pi's result shows a gate's words and a tool's alike. */
export async function watchGates<T>(session: AgentSession, path: string | undefined, call: () => Promise<T>) {
  let wasStopped = false;
  const unwrap = wrapMethod(session.extensionRunner, "emitToolCall", async (ask, event) => {
    if ((event.input as { path?: string }).path !== path) return ask(event);
    const decision = await ask(event).catch((error) => {
      wasStopped = true;
      throw error;
    });
    if (decision?.block) wasStopped = true;
    return decision;
  });
  const outcome = await call().finally(unwrap);
  return { outcome, wasStopped };
}

export function asQuestion(toolName: string, input: object): ToolCallEvent {
  return { type: "tool_call", toolName, toolCallId: crypto.randomUUID(), input, [QUESTION]: true } as ToolCallEvent;
}

export const isQuestion = (event: ToolCallEvent) => QUESTION in event;
