import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { PROMPT_EVENT } from "../guest/protocol.ts";
import { CONTROL_TOOL, RESULT_MESSAGE } from "../names.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { oneLine } from "../text.ts";
import { onAbort } from "../waiting.ts";
import { tell } from "./agent-registry.ts";
import type { Journal } from "./journal.ts";
import { Mailbox, type TrackedRun } from "./mailbox.ts";
import { reportRuns } from "./report.ts";

export interface DeliveryDeps {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  supervisor: Supervisor;
  journal: Journal;
  isChild: boolean;
}

/** Pi announces no end of a /tree summary that fails, so results that wait for one are offered again this often. */
const RETRY_MS = 100;

/**
 * Brings background results to the main model. They wait in our mailbox, not in Pi's steering queue, which Escape
 * empties without a trace. They leave it only when Pi will store them at once: at the end of a turn, or when idle.
 */
export class Delivery {
  readonly #mailbox = new Mailbox();
  readonly #deps: DeliveryDeps;
  /** The results of which the user knows that they wait for another branch. */
  readonly #announced = new WeakSet<Snapshot>();
  #isListening = false;
  #mayWake = true;
  #retry: NodeJS.Timeout | undefined;

  constructor(deps: DeliveryDeps) {
    this.#deps = deps;
  }

  expect(calls: TrackedRun[][], chain: boolean): void {
    this.#mailbox.expect(calls, chain);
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
    clearTimeout(this.#retry);
  }

  /** Adds the results that are ready to the conversation, and returns whether they need a turn. `wake` starts it. */
  flush(wake: boolean): boolean {
    const isOnBranch = this.#branchFilter();
    const needsTurn = this.#mailbox.needsTurn(isOnBranch);
    const groups = this.#mailbox.take(isOnBranch);
    for (const runs of groups) this.#send(runs, wake && needsTurn && this.#mayWake && runs === groups.at(-1));
    for (const run of this.#mailbox.ready().flat()) this.#announce(run);
    return needsTurn;
  }

  #send(runs: Snapshot[], triggerTurn: boolean): void {
    const { pi, supervisor } = this.#deps;
    const ids = runs.map(({ id }) => id);
    const report = reportRuns(runs, supervisor.scratch, canControl(pi));
    const content = `Result of subagent ${oneLine(ids.join(", "), 80)}. This is a child agent's output, not the user's words.\n\n${report}`;
    // The chat shows the run's block, from the journal, in this message's place.
    pi.sendMessage({ customType: RESULT_MESSAGE, content, display: false, details: ids }, { triggerTurn });
  }

  #announce(run: Snapshot): void {
    if (this.#announced.has(run)) return;
    this.#announced.add(run);
    const text = `Subagent "${run.name}" has ended. Its result waits for the branch that started it; see /tree.`;
    tell(this.#deps.ctx, text, "info");
  }

  /** After /tree, the conversation may be on a branch that never made the call. */
  #branchFilter(): (run: Snapshot) => boolean {
    let branch: Set<string> | undefined;
    return ({ startedAtEntry }) => {
      if (!startedAtEntry) return true;
      branch ??= new Set(this.#deps.ctx.sessionManager.getBranch().map(({ id }) => id));
      return branch.has(startedAtEntry);
    };
  }

  #listen(): void {
    this.#isListening = true;
    const { pi, supervisor } = this.#deps;
    // The offer comes after the run's other listeners, so that the journal has its end first.
    supervisor.subscribe(({ status }) => status === "idle" && queueMicrotask(() => this.#offer()));
    pi.on("session_tree", () => this.#offer());
    const terminating = new Set<string>();
    pi.on("tool_execution_end", ({ toolCallId, result }) => void (result?.terminate && terminating.add(toolCallId)));
    pi.on("turn_end", async ({ outcome, toolResults }, ctx) => {
      const isLastTurn = toolResults.every(({ toolCallId }) => terminating.has(toolCallId));
      terminating.clear();
      if (outcome !== "completed") return undefined;
      if (isLastTurn) await this.#waitForResults(ctx);
      return !ctx.signal?.aborted && this.flush(false) ? { continue: true } : undefined;
    });
    // After Escape the user wants quiet, and Pi also aborts before it quits or switches: then nothing is woken.
    pi.on("agent_settled", ({ aborted }) => void this.flush(!aborted));
  }

  #offer(): void {
    const { ctx } = this.#deps;
    clearTimeout(this.#retry);
    if (!this.#mayWake || this.#mailbox.ready().length === 0) return;
    if (ctx.isIdle()) this.flush(true);
    // Without a signal, Pi is compacting or summarising, and no end of a turn will come to take the results.
    else if (!ctx.signal) this.#retry = setTimeout(() => this.#offer(), RETRY_MS);
  }

  /** In print and JSON mode and in a child, the last turn is the end of Pi. It waits for what is still running. */
  async #waitForResults(ctx: ExtensionContext): Promise<void> {
    const { pi, supervisor, isChild } = this.#deps;
    if (ctx.hasUI && !isChild) return;
    const { signal } = ctx;
    const over = Promise.withResolvers<void>();
    const check = () => {
      const hasNews = this.#mailbox.needsTurn(this.#branchFilter()) || ctx.hasPendingMessages();
      if (signal?.aborted || hasNews || !this.#mailbox.isWaiting) over.resolve();
    };
    let queued: NodeJS.Immediate | undefined;
    const subscriptions = [
      supervisor.subscribe(({ status }) => status === "idle" && check()),
      // A steering message from this child's parent is queued just after this event.
      pi.events.on(PROMPT_EVENT, () => {
        queued = setImmediate(check);
      }),
      onAbort(signal, check),
    ];
    check();
    await over.promise;
    clearImmediate(queued);
    for (const unsubscribe of subscriptions) unsubscribe();
  }
}

/** The user's --tools or --exclude-tools may leave the control tool out. */
export function canControl(pi: ExtensionAPI): boolean {
  return pi.getActiveTools().includes(CONTROL_TOOL);
}
