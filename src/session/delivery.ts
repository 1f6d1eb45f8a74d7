import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CONTROL_TOOL, RESULT_MESSAGE } from "../names.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { onActivity } from "../supervisor/activity.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { Journal } from "./journal.ts";
import type { TrackedRun } from "./mailbox.ts";
import { Mailbox } from "./mailbox.ts";
import { reportRuns } from "./report.ts";

export interface DeliveryDeps {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  supervisor: Supervisor;
  journal: Journal;
  isChild: boolean;
}

/**
 * Brings background results to the main model. They wait in our mailbox, not in Pi's steering queue, which Escape
 * empties without a trace. They leave it only when Pi will store them at once: at the end of a turn, or when idle.
 */
export class Delivery {
  readonly #mailbox = new Mailbox();
  readonly #deps: DeliveryDeps;
  #isListening = false;
  #mayWake = true;

  constructor(deps: DeliveryDeps) {
    this.#deps = deps;
  }

  /** Each parallel run reports when it ends, and a chain once, at its end. */
  expect(runs: TrackedRun[], chain: boolean): void {
    declareControlTool(this.#deps.pi);
    for (const group of chain ? [runs] : runs.map((run) => [run])) this.#mailbox.expect(group);
    if (!this.#isListening) this.#listen();
  }

  /** The main model is getting this result from the control tool, and must not get it as a message too. */
  withdraw(result: Snapshot): void {
    const told = this.#mailbox.withdraw(result);
    if (told.length > 0) this.#deps.journal.write({ told });
  }

  /** From now on no result starts a turn, since the session is ending. */
  stopWaking(): void {
    this.#mayWake = false;
  }

  /** Adds every result that is ready to the conversation, and returns whether there was one. */
  flush(wake: boolean): boolean {
    const groups = this.#mailbox.take();
    for (const runs of groups) this.send(runs, wake && this.#mayWake && runs === groups.at(-1));
    return groups.length > 0;
  }

  /** Adds results to the conversation. `wake` starts a turn, and needs an idle Pi. */
  send(runs: Snapshot[], wake: boolean): void {
    const { pi, supervisor } = this.#deps;
    const ids = runs.map(({ id }) => id);
    const report = reportRuns(runs, supervisor.scratch, pi.getActiveTools().includes(CONTROL_TOOL));
    const content = `Result of subagent ${ids.join(", ")}. This is a child agent's output, not the user's words.\n\n${report}`;
    // The chat shows the run's block, from the journal, in this message's place.
    pi.sendMessage({ customType: RESULT_MESSAGE, content, display: false, details: ids }, { triggerTurn: wake });
  }

  #listen(): void {
    this.#isListening = true;
    const { pi, ctx, supervisor } = this.#deps;
    const offer = () => {
      if (this.#mayWake && this.#mailbox.hasReady && ctx.isIdle()) this.flush(true);
    };
    // After the run's other listeners, so that the journal has its end first.
    supervisor.subscribe(() => queueMicrotask(offer));

    pi.on("turn_end", async ({ outcome, toolResults }, turnCtx) => {
      if (outcome !== "completed") return undefined;
      if (toolResults.length === 0) await this.#waitForResults(turnCtx);
      return !turnCtx.signal?.aborted && this.flush(false) ? { continue: true } : undefined;
    });
    // After Escape the user wants quiet, and Pi also aborts before it quits or switches: then nothing is woken.
    pi.on("agent_settled", ({ aborted }) => void this.flush(!aborted));

    // Pi is busy during these without running a turn, and is still so when it announces their end.
    const resume = () => void setImmediate(offer);
    pi.on("session_compact", resume);
    pi.on("session_compact_failed", resume);
    pi.on("session_tree", resume);
  }

  /** In print and JSON mode and in a child, the last turn is the end of Pi. It waits for what is still running. */
  async #waitForResults(ctx: ExtensionContext): Promise<void> {
    const { pi, supervisor, isChild } = this.#deps;
    if (ctx.hasUI && !isChild) return;
    const { signal } = ctx;
    const over = Promise.withResolvers<void>();
    const check = () => {
      if (signal?.aborted || this.#mailbox.isEmpty || this.#mailbox.hasReady || ctx.hasPendingMessages())
        over.resolve();
    };
    let queued: NodeJS.Immediate | undefined;
    const subscriptions = [
      supervisor.subscribe(check),
      // A steering message from this child's parent is queued just after its input event.
      pi.on("input", () => {
        queued = setImmediate(check);
      }),
      // This child is silent while it waits. Its parent's watchdog should see the work below it.
      onActivity(supervisor, () => ctx.ui.setStatus("subagent", "waiting")),
    ];
    signal?.addEventListener("abort", check);
    check();
    await over.promise;
    signal?.removeEventListener("abort", check);
    clearImmediate(queued);
    for (const unsubscribe of subscriptions) unsubscribe();
  }
}

/** Returns false when the user's --tools or --exclude-tools leaves the control tool out. */
export function declareControlTool(pi: ExtensionAPI): boolean {
  if (!pi.getActiveTools().includes(CONTROL_TOOL)) pi.setActiveTools([...pi.getActiveTools(), CONTROL_TOOL]);
  return pi.getActiveTools().includes(CONTROL_TOOL);
}
