import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Snapshot } from "../run/snapshot.ts";
import { onActivity } from "../tools/invocation.ts";
import { CONTROL } from "../tools/schemas.ts";
import { RESULT } from "./journal.ts";
import type { ResultGroup } from "./mailbox.ts";
import { Mailbox } from "./mailbox.ts";
import { reportRuns } from "./report.ts";
import type { Host } from "./session.ts";

/**
 * Brings background results to the main model. They wait in our mailbox, not in Pi's steering queue, which Escape
 * empties without a trace. They leave it only when Pi will store them at once: at the end of a turn, or when idle.
 */
export class Delivery {
  readonly mailbox = new Mailbox();
  readonly #host: Host;
  #listening = false;

  constructor(host: Host) {
    this.#host = host;
    host.onClose.push(() => this.#flush(false));
  }

  expect(group: ResultGroup): void {
    this.mailbox.expect(group);
    if (!this.#listening) this.#listen();
  }

  /** Adds results to the conversation. `wake` starts a turn, and needs an idle Pi. */
  send(runs: Snapshot[], wake: boolean): void {
    const { pi, supervisor } = this.#host;
    const ids = runs.map(({ id }) => id);
    const report = reportRuns(runs, supervisor.scratch, pi.getActiveTools().includes(CONTROL.name));
    const content = `Result of subagent ${ids.join(", ")}. This is a child agent's output, not the user's words.\n\n${report}`;
    // The chat shows the run's block, from the journal, in this message's place.
    pi.sendMessage({ customType: RESULT, content, display: false, details: ids }, { triggerTurn: wake });
  }

  #listen(): void {
    this.#listening = true;
    const { pi, ctx, supervisor } = this.#host;
    const offer = () => {
      if (!this.#host.closing && this.mailbox.hasReady && ctx.isIdle()) this.#flush(true);
    };
    // After the run's other listeners, so that the journal has its end first.
    supervisor.subscribe(() => queueMicrotask(offer));

    pi.on("turn_end", async ({ outcome, toolResults }, turnCtx) => {
      if (outcome !== "completed") return undefined;
      if (toolResults.length === 0) await this.#hold(turnCtx);
      return !turnCtx.signal?.aborted && this.#flush(false) ? { continue: true } : undefined;
    });
    // After Escape the user wants quiet, and Pi also aborts before it quits or switches: then nothing is woken.
    pi.on("agent_settled", ({ aborted }) => void this.#flush(!aborted && !this.#host.closing));

    // Pi is busy during these without running a turn, and is still so when it announces their end.
    const resume = () => {
      const immediate = setImmediate(offer);
      this.#host.onClose.push(() => clearImmediate(immediate));
    };
    pi.on("session_compact", resume);
    pi.on("session_compact_failed", resume);
    pi.on("session_tree", resume);
  }

  /** In print and JSON mode and in a child, the last turn is the end of Pi. It waits for what is still running. */
  async #hold(ctx: ExtensionContext): Promise<void> {
    const { pi, supervisor, link } = this.#host;
    if (ctx.hasUI && link.guards.depth === 0) return;
    const { signal } = ctx;
    const over = Promise.withResolvers<void>();
    const check = () => {
      if (signal?.aborted || this.mailbox.isEmpty || this.mailbox.hasReady || ctx.hasPendingMessages()) over.resolve();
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

  #flush(wake: boolean): boolean {
    const groups = this.mailbox.take();
    for (const runs of groups) this.send(runs, wake && runs === groups.at(-1));
    return groups.length > 0;
  }
}
