// Holds a booted child still, before any other extension's hook, until the parent says what it is for.

import { existsSync, writeSync } from "node:fs";
import { AgentSession, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import { piTooOld } from "../host.ts";
import { WARM_EVENT } from "../names.ts";
import { exitAfterInputEnds, protectLogins } from "./exit.ts";
import { findModel } from "./model.ts";
import { type Emit, emitter, type Guest, type GuestCommand, type GuestEvent } from "./protocol.ts";

type Commands = AsyncGenerator<GuestCommand>;

/** Applies a run's configuration, and returns the step that follows the other extensions' start-up hooks. */
type Configure = (guest: Guest) => Promise<() => Promise<void>>;

/**
 * Pi calls `bindExtensions` to fire `session_start`, and reads stdin only afterwards. Wrapping that method is the
 * one way in which an extension can reach its `AgentSession`, and can act both before and after all other extensions.
 */
export async function parkChild(pi: ExtensionAPI, configure: Configure): Promise<void> {
  const problem = piTooOld();
  if (problem) throw new Error(problem);
  // Any record tells the parent that the wait in a cluster's queue is over. Pi has diverted `process.stdout`.
  writeSync(1, '{"type":"guest_loaded"}\n');
  exitAfterInputEnds();
  const commands = readCommands();
  const { value: boot } = await commands.next();
  if (boot?.type !== "guest_boot") throw new Error("The guest extension runs only in a subagent's child.");
  // A wrapper such as ssh passes on neither of these.
  Object.assign(process.env, boot.env);
  process.chdir(boot.cwd);
  // Pi has read its command line by now, and would have refused an unknown flag. Some extensions read it themselves.
  for (const [name, value] of Object.entries(boot.flags))
    process.argv.push(`--${name}`, ...(value === true ? [] : [String(value)]));

  const { bindExtensions } = AgentSession.prototype;
  AgentSession.prototype.bindExtensions = async function (bindings) {
    AgentSession.prototype.bindExtensions = bindExtensions;
    const emit = emitter(bindings.uiContext);
    const start = async () => {
      const config = await waitForStart(pi, this, commands, emit);
      const guest = { pi, session: this, config, flags: boot.flags, emit };
      protectLogins(guest);
      const finish = await configure(guest);
      await bindExtensions.call(this, bindings);
      await finish();
      emit({ type: "ready" });
    };
    const refuse = (error: unknown) => stopWith({ type: "refused", cause: messageOf(error) }, emit);
    // A start-up hook may await a dialog, and Pi can take the answer only once this method has returned.
    const asked = Promise.withResolvers<void>();
    pi.on("ui_prompt_start", () => asked.resolve());
    await Promise.race([start().catch(refuse), asked.promise]);
  };
}

async function waitForStart(pi: ExtensionAPI, session: AgentSession, commands: Commands, emit: Emit) {
  const started = new AbortController();
  let isStale = () => false;
  emit({ type: "parked" });
  for await (const command of commands) {
    if (command.type === "guest_warm") {
      const { watchStartupFiles } = await import("./startup-files.ts");
      isStale = watchStartupFiles(session);
      // Code runs slowly the first time, so these run once before the call waits for them.
      isStale();
      session.setActiveToolsByName(session.getActiveToolNames());
      session.refreshContext();
      pi.events.emit(WARM_EVENT, session.extensionRunner.createContext());
      await import("./git-read.ts");
      void (await import("./warm.ts")).warm(session, findModel(session, command.model), started.signal);
    } else if (command.type === "guest_start") {
      started.abort();
      if (isStale()) await stopWith({ type: "stale" }, emit);
      openSession(session, command.config.sessionFile);
      process.title = "pi-subagent";
      return command.config;
    }
  }
  // The parent is gone. Exiting here spares the other extensions' shutdown hooks.
  process.exit(0);
}

/** A spare child boots before its conversation is known. */
function openSession(session: AgentSession, file: string | undefined): void {
  if (file && !existsSync(file))
    throw new Error(`The child cannot see ${file}; its \`command\` must share that folder.`);
  if (!file || file === session.sessionFile) return;
  session.sessionManager.setSessionFile(file);
  session.refreshContext();
  session.agent.sessionId = session.sessionId;
}

/** After `guest_start` the parent waits to hear from the child, so no line of Pi's own is consumed here. */
async function* readCommands(): Commands {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of process.stdin.iterator({ destroyOnReturn: false })) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

/** Says why the child cannot start, and waits to be killed. Exiting at once could drop that event. */
function stopWith(event: GuestEvent, emit: Emit): Promise<never> {
  emit(event);
  return new Promise(() => {});
}
