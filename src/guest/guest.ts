// The extension that every child loads first. It is separate from the main one, which an agent may leave out.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { textOf } from "../files.ts";
import { askGates } from "../gates.ts";
import { tetherCommands } from "../tether.ts";
import { wrapMethod } from "../wrap.ts";
import { readBoundary } from "./boundary.ts";
import { passFlags } from "./flags.ts";
import { reportIdle } from "./idle.ts";
import { enforceLimits } from "./limits.ts";
import { useModels } from "./model.ts";
import { parkChild } from "./park.ts";
import { EXIT_LOCK_LOST, type Guest, type GuestConfig, PROMPT_EVENT } from "./protocol.ts";
import { shapeRequests } from "./request.ts";
import { takeRole } from "./role.ts";
import { ToolBoundary } from "./tool-boundary.ts";

export default async function guestExtension(pi: ExtensionAPI): Promise<void> {
  pi.on("session_shutdown", tetherCommands());
  await parkChild(pi, takeConfig);
}

/** Runs before any other extension's hook. Returns the step that runs after their start-up hooks. */
async function takeConfig(guest: Guest) {
  const { pi, config } = guest;
  Object.assign(process.env, config.env);
  if (config.lockToken) exitWhenLockIsLost(pi, config.lockToken);
  if (config.elsewhere) (await import("./folder.ts")).workElsewhere(guest, config.elsewhere);
  const folder = config.workFolder && (await import("./folder.ts")).moveTools(guest, config.workFolder);
  exitOnSessionChange(pi);
  takePromptsLiterally(guest);
  takeRole(guest);
  reportClosedDialogs(guest);
  reportIdle(guest);
  if (config.schema) (await import("./typed-result.ts")).requireTypedResult(pi, config.schema);
  const checkout = readBoundary();
  if (checkout) {
    (await import("./await-packages.ts")).awaitPackages(guest, checkout.worktree);
    (await import("./checkout-guard.ts")).guardCheckout(pi, checkout);
  }
  const boundary = new ToolBoundary(guest, passFlags(guest));
  const { allow, inherited } = config.tools;
  if (inherited ? inherited.git_read : allow?.includes("git_read")) {
    const { createGitRead } = await import("./git-read.ts");
    pi.registerTool(createGitRead({ folder, refusalOf: (command) => askGates(guest.session, "bash", { command }) }));
  }
  shapeRequests(guest, boundary);
  enforceLimits(guest);
  const confirmModel = await useModels(guest);
  return async () => {
    await confirmModel();
    boundary.declare();
  };
}

/** A prompt is a model's text. Pi and other extensions would take it for the user's, and run or expand what is in it. */
function takePromptsLiterally({ pi, session }: Guest): void {
  wrapMethod(session, "prompt", (prompt, text, options) => {
    // The parent's slash command, unlike its prompts, does not say how it is to be queued.
    const isPrompt = options?.source === "rpc" && options.streamingBehavior !== undefined;
    return prompt(text, isPrompt ? { ...options, expandPromptTemplates: false } : options);
  });
  wrapMethod(session.extensionRunner, "emitInput", async (runHooks, text, images, source, behavior) => {
    if (source !== "rpc") return runHooks(text, images, source, behavior);
    pi.events.emit(PROMPT_EVENT, undefined);
    return { action: "continue" } as const;
  });
}

/** RPC says nothing when a dialog times out or is withdrawn, which would leave the dialog on the user's screen. */
function reportClosedDialogs({ pi, emit }: Guest): void {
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
    // The file is missing when the next owner has come and gone.
    if (textOf(file) !== token) process.exit(EXIT_LOCK_LOST);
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
