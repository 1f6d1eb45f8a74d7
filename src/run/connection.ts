import type { AssistantMessage } from "@earendil-works/pi-ai";
import { nearest } from "../agents/nearest.ts";
import { type Child, type ChildRecord, isDialog } from "../child/child.ts";
import { fullName, type GuestEvent, TIME_LOW_COMMAND } from "../guest/protocol.ts";
import type { WorktreeResult } from "../library.d.ts";
import type { Plan } from "../plan/plan.ts";
import { count } from "../text.ts";
import { Answer } from "./answer.ts";
import { watchChangedFiles } from "./changed-files.ts";
import { type Ask, Dialogs } from "./dialogs.ts";
import type { Workspace } from "./lease.ts";
import { advance } from "./progress.ts";
import { PromptTracker, type RunCallbacks } from "./prompt-tracker.ts";
import type { Snapshot } from "./snapshot.ts";
import { type Spend, spendOf } from "./usage.ts";
import type { Watchdog } from "./watchdog.ts";

/** What a connection tells its run. */
interface ConnectionCallbacks extends RunCallbacks {
  snapshot(): Snapshot;
  update(change: Partial<Snapshot>): void;
  spend(spend: Spend): void;
  ask: Ask;
}

/** A run's conversation with its child. It turns the child's records into changes of the run. */
export class Connection {
  readonly #child: Child;
  readonly #plan: Plan;
  readonly #watchdog: Watchdog;
  readonly #run: ConnectionCallbacks;
  readonly #prompts: PromptTracker;
  readonly #dialogs: Dialogs;
  readonly #answer: Answer;
  readonly #changedFile: (record: ChildRecord) => string | undefined;
  /** The worktrees of the child's own runs, by their ids. */
  readonly #childWorktrees = new Map<string, WorktreeResult[]>();

  constructor({ child, conversation }: Workspace, plan: Plan, watchdog: Watchdog, run: ConnectionCallbacks) {
    this.#child = child;
    this.#plan = plan;
    this.#answer = new Answer(plan.child.guest.schema !== undefined);
    this.#changedFile = watchChangedFiles(conversation.cwd, plan.child.guest.workFolder?.path);
    this.#watchdog = watchdog;
    this.#run = run;
    this.#prompts = new PromptTracker(child, run, () => {
      const { fault } = this.#answer;
      run.end(fault ? "failed" : "completed", fault);
    });
    this.#dialogs = new Dialogs(child, run.ask, (asking) => {
      watchdog.setPaused(asking !== undefined);
      run.update({ asking });
    });
  }

  get unread(): string[] {
    return this.#prompts.unread;
  }

  send(text: string): void {
    this.#prompts.send(text);
  }

  /** The run's whole answer. Until the run has completed, it ends with the child's latest text. */
  answer(completed: boolean): Pick<Snapshot, "output" | "data"> {
    return { output: this.#answer.text(completed ? "" : this.#run.snapshot().output), data: this.#answer.data };
  }

  warnOfTime(): void {
    this.#child.send({ type: "prompt", message: `/${TIME_LOW_COMMAND}` });
  }

  cancelDialogs(): void {
    this.#dialogs.cancel();
  }

  handle(record: ChildRecord): void {
    const before = this.#run.snapshot();
    if (before.status === "idle") return;
    const next = advance(before, record, Date.now());
    this.#excuseSilence(record);
    this.#answer.handle(record);
    const file = this.#changedFile(record);
    this.#run.update(file && !next.files.includes(file) ? { ...next, files: [...next.files, file] } : next);
    const spend = spendOf(record);
    if (spend) this.#run.spend(spend);

    if (isDialog(record)) this.#dialogs.open(record);
    else if (record.type === "guest") this.#handleGuestEvent(record.event);
    else if (record.type === "message_end" && record.message.role === "assistant") this.#checkModel(record.message);
    this.#prompts.handle(record);
    if (record.type === "queue_update" || record.type === "response") this.#run.update({});
  }

  /** An announced retry, and a command within its own timeout, are silent for a known time. */
  #excuseSilence(record: ChildRecord): void {
    if ("delayMs" in record) this.#watchdog.excuse("retry", record.delayMs);
    else if (record.type === "tool_execution_end") this.#watchdog.excuse(record.toolCallId, 0);
    else if (record.type === "tool_execution_start" && /^(bash|powershell)$/.test(record.toolName)) {
      this.#watchdog.excuse(record.toolCallId, Number(record.args?.timeout) * 1000);
    }
  }

  /** An extension can switch the model at any time. */
  #checkModel({ provider, model }: AssistantMessage): void {
    const { models } = this.#plan.child.guest;
    if (models.some((choice) => choice.isVirtual || (choice.provider === provider && choice.id === model))) return;
    this.#run.note(`${provider}/${model} answered, and not ${fullName(models[0])} as planned.`);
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
      const limit = event.outcome === "turn_limit" ? count(event.limit, "turn") : `$${event.limit}`;
      const isShared = event.outcome === "cost_limit" && event.limit !== child.guest.maxCost;
      this.#run.end(event.outcome, `Reached ${isShared ? "its caller's" : "its"} limit of ${limit}.`);
    }
  }
}
