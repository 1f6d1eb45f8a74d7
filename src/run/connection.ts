import { nearest } from "../agents/nearest.ts";
import type { Child, ChildRecord } from "../child/child.ts";
import { isDialog, sendToGuest } from "../child/child.ts";
import type { WorktreeResult } from "../git/worktree.ts";
import type { GuestEvent } from "../guest/protocol.ts";
import type { Plan } from "../plan/plan.ts";
import { count } from "../text.ts";
import { ChangedFiles } from "./changed-files.ts";
import type { Ask } from "./dialogs.ts";
import { Dialogs } from "./dialogs.ts";
import { advance } from "./progress.ts";
import type { RunCallbacks } from "./prompt-tracker.ts";
import { PromptTracker } from "./prompt-tracker.ts";
import type { Snapshot } from "./snapshot.ts";
import type { Spend } from "./usage.ts";
import { spendOf } from "./usage.ts";
import type { Watchdog } from "./watchdog.ts";

/** What a connection tells its run. */
export interface ConnectionCallbacks extends RunCallbacks {
  snapshot(): Snapshot;
  update(change: Partial<Snapshot>): void;
  spend(spend: Spend): void;
  ask: Ask;
}

/** A run's conversation with its started child. It turns the child's records into changes of the run. */
export class Connection {
  readonly #child: Child;
  readonly #plan: Plan;
  readonly #watchdog: Watchdog;
  readonly #run: ConnectionCallbacks;
  readonly #prompts: PromptTracker;
  readonly #dialogs: Dialogs;
  readonly #files = new ChangedFiles();
  /** The worktrees of the child's own runs, by their ids. */
  readonly #childWorktrees = new Map<string, WorktreeResult[]>();

  constructor(child: Child, plan: Plan, watchdog: Watchdog, run: ConnectionCallbacks) {
    this.#child = child;
    this.#plan = plan;
    this.#watchdog = watchdog;
    this.#run = run;
    this.#prompts = new PromptTracker(child, run);
    this.#dialogs = new Dialogs(child, run.ask, (asking) => {
      watchdog.setPaused(asking !== undefined);
      run.update({ asking });
    });
    child.listen({ onOutput: () => watchdog.touch(), onRecord: (record) => this.#handle(record) });
  }

  get unread(): string[] {
    return this.#prompts.unread;
  }

  send(text: string): void {
    this.#prompts.send(text);
  }

  warnOfTime(): void {
    sendToGuest(this.#child, { type: "time_low" });
  }

  cancelDialogs(): void {
    this.#dialogs.cancel();
  }

  #handle(record: ChildRecord): void {
    const before = this.#run.snapshot();
    if (before.status === "idle") return;
    const next = advance(before, record, Date.now());
    if (next.retry && next.retry !== before.retry) this.#watchdog.touch(next.retry.at - Date.now());
    this.#run.update(this.#files.handle(record) ? { ...next, files: this.#files.paths } : next);
    const spend = spendOf(record);
    if (spend) this.#run.spend(spend);

    if (isDialog(record)) this.#dialogs.open(record);
    else if (record.type === "guest") this.#handleGuestEvent(record.event);
    else this.#prompts.handle(record);
    if (record.type === "queue_update" || record.type === "response") this.#run.update({});
  }

  #handleGuestEvent(event: GuestEvent): void {
    const { agent, child } = this.#plan;
    if (event.type === "dialogs_closed") this.#dialogs.cancel(event.next);
    else if (event.type === "note") this.#run.note(event.text);
    else if (event.type === "worktrees") {
      this.#childWorktrees.set(event.run, event.worktrees);
      this.#run.update({ childWorktrees: [...this.#childWorktrees.values()].flat() });
    } else if (event.type === "missing_tools") {
      const names = event.names.map((name) => `"${name}" (nearest: ${nearest(name, event.available, 1)})`);
      this.#run.end("failed", `The child has no tool ${names.join(", ")}, which ${agent.file} names.`);
    } else if (event.type === "limit") {
      const { maxTurns = 0, maxCost } = child.guest;
      const limit = event.outcome === "turn_limit" ? count(maxTurns, "turn") : `$${maxCost}`;
      this.#run.end(event.outcome, `Reached its limit of ${limit}.`);
    }
  }
}
