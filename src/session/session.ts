import { resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext, SessionShutdownEvent } from "@earendil-works/pi-coding-agent";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { processLauncher } from "../child/launcher.ts";
import { readGuards } from "../guards.ts";
import type { Emit } from "../guest/protocol.ts";
import { emitter } from "../guest/protocol.ts";
import type { Call } from "../plan/call.ts";
import type { Parent, Startup } from "../plan/parent.ts";
import type { PlanOptions } from "../plan/plan.ts";
import { planCall } from "../plan/plan.ts";
import type { Run, RunOptions } from "../run/run.ts";
import type { Origin } from "../run/snapshot.ts";
import { oneAtATime } from "../serial.ts";
import { readSettings } from "../settings.ts";
import { Supervisor } from "../supervisor/supervisor.ts";
import { count } from "../text.ts";
import type { AgentRegistry } from "./agent-registry.ts";
import { startChain } from "./chain.ts";
import { Delivery } from "./delivery.ts";
import { queueDialogs } from "./dialog-queue.ts";
import { Journal } from "./journal.ts";
import { readParent } from "./read-parent.ts";
import { recoverRuns } from "./recovery.ts";
import type { StartRequest } from "./request.ts";
import { checkRequest, checkSessionsDiffer } from "./request.ts";

export interface StartOptions {
  origin: Origin;
  /** Stops the runs, unless they are in the background. */
  signal?: AbortSignal;
  plan?: PlanOptions;
  /** The id of the run that this one continues. */
  id?: string;
}

const ENDINGS: Record<SessionShutdownEvent["reason"], string> = {
  quit: "Pi quit",
  reload: "Pi reloaded",
  new: "the user left this session",
  resume: "the user left this session",
  fork: "the user forked this session",
};

/** The subagents of one Pi session. Every run begins in `start`, whoever asks for it. */
export class SubagentSession {
  readonly pi: ExtensionAPI;
  /** This is valid until `close` has resolved, and by then nothing is left that could use it. */
  readonly ctx: ExtensionContext;
  readonly registry: AgentRegistry;
  readonly supervisor: Supervisor;
  readonly journal: Journal;
  readonly delivery: Delivery;
  /** These run at shutdown, when every run has ended and `pi` still works. */
  readonly onClose: (() => void)[] = [];
  /** These are told of the runs of each request. */
  readonly onStart: ((runs: Run[]) => void)[] = [];
  /** Follow-ups take turns, so that two for the same run cannot both find it idle. */
  readonly followUps = oneAtATime();
  readonly #startup: Startup;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, startup: Startup, registry: AgentRegistry) {
    this.pi = pi;
    this.ctx = ctx;
    this.registry = registry;
    this.#startup = startup;
    const isChild = readGuards(startup.flags.unknownFlags).guards.depth > 0;
    this.supervisor = new Supervisor({
      sessionId: ctx.sessionManager.getSessionId(),
      agentDir: resolve(getAgentDir()),
      launcher: processLauncher,
      poolSize: () => readSettings(pi.getSettings()).settings.maxConcurrent,
      ask: queueDialogs(ctx),
      onUsage: (record) => pi.appendUsage(record),
      eagerUsage: isChild,
    });
    this.journal = new Journal(pi, ctx);
    this.delivery = new Delivery({ pi, ctx, isChild, supervisor: this.supervisor, journal: this.journal });
    if (isChild) this.onStart.push((runs) => reportWorktreesToParent(runs, emitter(ctx.ui)));
    pi.on("session_before_switch", () => this.#confirmLeaving());
    pi.on("session_before_fork", () => this.#confirmLeaving());
    recoverRuns(pi, this.journal, this.supervisor, this.delivery);
  }

  readParent(): Promise<Parent> {
    return readParent(this.pi, this.ctx, this.#startup, this.registry);
  }

  /** Starts one run for each call, in order. A malformed request throws before any of them exists. */
  async start(request: StartRequest, { origin, signal, id, plan: planOptions }: StartOptions): Promise<Run[]> {
    const { calls, chain = false, background = false } = request;
    const parent = await this.readParent();
    checkRequest(request, parent);
    const addRun = (call: Call, plan: RunOptions["plan"]) =>
      this.supervisor.add({ id, call, plan, origin, background, signal: background ? undefined : signal });
    const options = { ...planOptions, background };

    let runs: Run[];
    if (chain) {
      runs = startChain(calls, {
        // A step has the powers that the parent had at the call, and the agent files as they are at its turn.
        plan: async (call, more) =>
          planCall(call, { ...parent, ...this.registry.read(this.ctx) }, { ...options, ...more }),
        addRun,
        prepare: (plan, until) => this.supervisor.prepare(plan, until),
      });
    } else {
      const planned = await Promise.all(
        calls.map(async (call) => ({ call, plan: await planCall(call, parent, options) })),
      );
      checkSessionsDiffer(planned.map(({ plan }) => plan));
      runs = planned.map(({ call, plan }) => addRun(call, plan));
    }
    for (const run of runs) this.journal.follow(run);
    if (background) this.delivery.expect(runs, chain);
    for (const listener of this.onStart) listener(runs);
    return runs;
  }

  /** Boots the child for a call that is coming, and keeps it until `start` claims it or `until` aborts. */
  async prepare(call: Omit<Call, "prompt">, until: AbortSignal, options?: PlanOptions): Promise<void> {
    this.supervisor.prepare(await planCall({ ...call, prompt: "" }, await this.readParent(), options), until);
  }

  async close(reason: SessionShutdownEvent["reason"]): Promise<void> {
    this.delivery.stopWaking();
    await this.supervisor.close(`Stopped because ${ENDINGS[reason]}.`);
    if (reason !== "reload") this.supervisor.scratch.clear();
    this.delivery.flush(false);
    for (const step of this.onClose) step();
  }

  async #confirmLeaving(): Promise<{ cancel: boolean } | undefined> {
    const running = this.supervisor.active().length;
    if (running === 0 || !this.ctx.hasUI) return undefined;
    const question = `Stop ${count(running, "subagent")}?`;
    return { cancel: !(await this.ctx.ui.confirm(question, "Leaving this session ends their work.")) };
  }
}

/** A child may be stopped or killed before its answer names these worktrees. */
function reportWorktreesToParent(runs: Run[], emit: Emit): void {
  for (const run of runs) {
    let reported = run.snapshot;
    run.subscribe((snapshot) => {
      const { id, worktree, childWorktrees } = snapshot;
      if (worktree === reported.worktree && childWorktrees === reported.childWorktrees) return;
      reported = snapshot;
      emit({ type: "worktrees", run: id, worktrees: [...(worktree ? [worktree] : []), ...(childWorktrees ?? [])] });
    });
  }
}
