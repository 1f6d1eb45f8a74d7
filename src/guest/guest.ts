// The extension that every child loads first. It is separate from the main one, which an agent may leave out.

import { readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import { tetherCommands } from "../tether.ts";
import { readBoundary } from "./boundary.ts";
import { passFlags } from "./flags.ts";
import { reportIdle } from "./idle.ts";
import { enforceLimits } from "./limits.ts";
import { useModels } from "./model.ts";
import type { ChildStart } from "./park.ts";
import { parkChild } from "./park.ts";
import type { Emit, GuestConfig } from "./protocol.ts";
import { CHANNEL, EXIT_LOCK_LOST, LITERAL } from "./protocol.ts";
import { shapeRequests } from "./request.ts";
import { takeRole } from "./role.ts";
import { ToolBoundary } from "./tool-boundary.ts";

export default async function guest(pi: ExtensionAPI): Promise<void> {
  pi.on("session_shutdown", tetherCommands());
  await parkChild(pi, (start) => takeConfig(pi, start));
}

/** Runs before any other extension's hook. Returns the step that runs after their start-up hooks. */
async function takeConfig(pi: ExtensionAPI, { session, config, flags, emit }: ChildStart) {
  Object.assign(process.env, config.env);
  if (config.lockToken) exitWhenLockIsLost(pi, config.lockToken);
  if (config.elsewhere) (await import("./folder.ts")).workElsewhere(pi, session, config.elsewhere);
  const folder = config.subfolder && (await import("./folder.ts")).workInSubfolder(pi, session, config.subfolder);
  exitOnSessionChange(pi);
  takePromptsLiterally(pi);
  takeRole(pi, config.role, emit);
  reportClosedDialogs(pi, emit);
  reportIdle(pi, session, emit);
  if (config.schema) (await import("./typed-result.ts")).requireTypedResult(pi, config.schema);
  const checkout = readBoundary();
  if (checkout) (await import("./checkout-guard.ts")).guardCheckout(pi, checkout);
  const boundary = new ToolBoundary(pi, session, passFlags(session, flags, config.tools, emit), emit);
  const { allow, inherited } = config.tools;
  if (inherited ? inherited.git_read : allow?.includes("git_read")) {
    const { createGitRead } = await import("./git-read.ts");
    pi.registerTool(createGitRead({ folder, askGates: (command, id) => boundary.askGatesAbout(command, id) }));
  }
  shapeRequests(pi, session, config, boundary);
  const handleCommand = enforceLimits(pi, session.sessionManager, config, emit);
  pi.registerCommand(CHANNEL, { handler: async (json) => handleCommand(JSON.parse(json)) });
  const confirmModel = await useModels(pi, session, config, emit);
  return async () => {
    await confirmModel();
    boundary.declare();
  };
}

function takePromptsLiterally(pi: ExtensionAPI): void {
  pi.on("message_end", ({ message }) => {
    const block = message.role === "user" && typeof message.content !== "string" && message.content[0];
    if (block && block.type === "text" && block.text.startsWith(LITERAL)) block.text = block.text.slice(LITERAL.length);
  });
}

/** RPC says nothing when a dialog times out or is withdrawn, which would leave the dialog on the user's screen. */
function reportClosedDialogs(pi: ExtensionAPI, emit: Emit): void {
  let pending: NodeJS.Immediate | undefined;
  // These two events trail the dialogs themselves, so the next dialog may be open before the last one's end is heard.
  pi.on("ui_prompt_end", () => {
    pending = setImmediate(() => {
      pending = undefined;
      emit({ type: "dialogs_closed" });
    });
  });
  pi.on("ui_prompt_start", ({ title = "" }) => {
    if (pending) emit({ type: "dialogs_closed", next: title });
    clearImmediate(pending);
    pending = undefined;
  });
  pi.on("session_shutdown", () => clearImmediate(pending));
}

/** A lock can be lost while processes are suspended. These hooks run just before Pi appends to the session file. */
function exitWhenLockIsLost(pi: ExtensionAPI, { file, token }: NonNullable<GuestConfig["lockToken"]>): void {
  const check = () => {
    try {
      if (readFileSync(file, "utf8") === token) return;
    } catch (error) {
      // The file is missing when the next owner has come and gone.
      logError("reading the session's lock token", error);
    }
    process.exit(EXIT_LOCK_LOST);
  };
  pi.on("message_end", check);
  pi.on("turn_end", check);
}

/** A reload or another session would load the extensions afresh, without this run's tools and limits. */
function exitOnSessionChange(pi: ExtensionAPI): void {
  pi.on("session_shutdown", ({ reason }) => {
    if (reason === "quit") return;
    console.error(`An extension replaced the child's session (${reason}), which would have lifted its limits.`);
    process.exit(1);
  });
}
