import { setMaxListeners } from "node:events";
import type {
  AgentSession,
  ExtensionAPI,
  ExtensionContext,
  SessionShutdownEvent,
} from "@earendil-works/pi-coding-agent";
import { processLauncher } from "../child/launcher.ts";
import { sessionOf, watchProjectGates } from "../gates.ts";
import { readGuards } from "../guards.ts";
import { emitter } from "../guest/protocol.ts";
import { ignoreError } from "../log.ts";
import { RESULT_MESSAGE } from "../names.ts";
import { type Call, fillPlaceholders } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import { type Plan, type PlanOptions, planCall, planSpare } from "../plan/plan.ts";
import type { Startup } from "../plan/startup.ts";
import type { Run, RunOptions } from "../run/run.ts";
import type { Origin, Snapshot } from "../run/snapshot.ts";
import { readSettings, usesCommand } from "../settings.ts";
import { trashOrphans } from "../store/orphans.ts";
import { mayWait } from "../supervisor/spare.ts";
import { Supervisor } from "../supervisor/supervisor.ts";
import { count } from "../text.ts";
import { onAbort, oneAtATime } from "../waiting.ts";
import { type AgentRegistry, agentDirOf, tell } from "./agent-registry.ts";
import { startChain } from "./chain.ts";
import { Delivery } from "./delivery.ts";
import { queueDialogs } from "./dialog-queue.ts";
import { Journal } from "./journal.ts";
import { readParent } from "./read-parent.ts";
import { recoverRuns } from "./recovery.ts";
import { checkSessionsDiffer, expandRequest, type StartRequest, withRunFolder } from "./request.ts";
import { reportWorktrees, sendHeartbeats } from "./to-parent.ts";

export interface StartOptions {
  origin: Origin;
  /** Stops the runs, unless they are in the background. */
  signal?: AbortSignal;
  plan?: PlanOptions;
  /** The run whose conversation and id the new one takes over. */
  continues?: Snapshot;
  /** Called if the user sends the runs to the background. Without it they cannot be sent there. */
  onBackground?(): void;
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
  readonly piSession: AgentSession;
  readonly findLostGate: () => string | undefined;
  readonly startup: Startup;
  readonly registry: AgentRegistry;
  readonly supervisor: Supervisor;
  readonly journal: Journal;
  readonly delivery: Delivery;
  /** These run at shutdown, when every run has ended and `pi` still works. */
  readonly onClose: (() => void)[] = [];
  /** These are told of the runs of each request, and again if those are sent to the background. */
  readonly onStart: ((runs: Run[]) => void)[] = [];
  /** Follow-ups take turns, so that two for the same run cannot both find it idle. */
  readonly followUps = oneAtATime();
  readonly #isChild: boolean;
  /** For each run that a caller waits for, the step that sends its whole request to the background. */
  readonly #movers = new WeakMap<Run, () => void>();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, startup: Startup, registry: AgentRegistry) {
    this.pi = pi;
    this.ctx = ctx;
    this.registry = registry;
    this.piSession = sessionOf(pi);
    this.findLostGate = watchProjectGates(this.piSession, startup.loadedAt);
    this.startup = startup;
    const isChild = readGuards(startup.flags.unknownFlags).guards.depth > 0;
    this.#isChild = isChild;
    const { sessionManager } = ctx;
    const sessionId = sessionManager.getSessionId();
    const supervisor = new Supervisor({
      sessionId,
      agentDir: agentDirOf(ctx, startup),
      usesCommand: usesCommand(readSettings(pi.getSettings()).settings),
      launcher: processLauncher,
      poolSize: () => readSettings(pi.getSettings()).settings.maxConcurrent,
      ask: queueDialogs(ctx),
      worktreesHost: {
        notify: (text) => this.#tellAll(text),
        copiesPackages: () => readSettings(pi.getSettings()).settings.copyPackages,
      },
      onUsage: (record) => pi.appendUsage(record),
      eagerUsage: isChild,
    });
    this.supervisor = supervisor;
    this.journal = new Journal(pi, ctx);
    const deps = { pi, ctx, isChild, supervisor, journal: this.journal };
    this.delivery = new Delivery(deps);
    if (isChild) sendHeartbeats(supervisor, emitter(ctx.ui));
    else supervisor.track(trashOrphans(supervisor.agentDir, sessionManager.getSessionFile(), sessionId));
    pi.on("session_before_switch", () => this.#confirmLeaving());
    pi.on("session_before_fork", () => this.#confirmLeaving());
    recoverRuns(deps, this.delivery);
  }

  readParent(): Promise<Parent> {
    return readParent(this, this.supervisor.finished());
  }

  /** Starts one run for each call, or for each of its items, in order. A malformed request throws before any exists. */
  async start(request: StartRequest, options: StartOptions): Promise<Run[]> {
    const { chain = false, background = false } = request;
    const { origin, signal, onBackground } = options;
    const parent = await this.readParent();
    const steps = expandRequest(request, parent, (id) => this.supervisor.snapshot(id));
    if (origin === "user" || origin === "library") this.journal.ensureSaved();
    const planOptions = { ...options.plan, background, asker: askerOf(options) };
    // Every run listens to a signal of the request's own, which a move to the background detaches from the caller's.
    const interruption = new AbortController();
    setMaxListeners(0, interruption.signal);
    const detach = onAbort(background ? undefined : signal, () => interruption.abort());
    const addRun = (call: Call, plan: RunOptions["plan"]) => {
      const shared = { origin, background, mayWrite: parent.mayWrite, signal: interruption.signal };
      return this.supervisor.add({
        id: options.continues?.id,
        call,
        plan,
        known: this.#knownFacts(call, options),
        ...shared,
      });
    };

    let runs: Run[];
    if (chain) {
      runs = startChain(steps, {
        // A step has the powers that the parent had at the call, and the agent files as they are at its turn.
        plan: async (call, more) =>
          this.#plan(call, { ...parent, ...this.registry.read(this.ctx) }, { ...planOptions, ...more }),
        addRun,
        prepare: (plan, until) => this.supervisor.prepare(plan, until),
      });
    } else {
      const calls = steps.flat().map((call) => (options.continues ? call : fillPlaceholders(call)));
      const plans = await Promise.all(calls.map((call) => this.#plan(call, parent, planOptions)));
      checkSessionsDiffer(plans);
      runs = calls.map((call, index) => addRun(call, plans[index] as Plan | Error));
    }

    const announce = (inBackground: boolean) => {
      if (inBackground) this.delivery.expect(byCall(runs, steps), chain);
      for (const listener of this.onStart) listener(runs);
    };
    const move = () => {
      detach();
      for (const run of runs) {
        this.#movers.delete(run);
        run.moveToBackground();
      }
      announce(true);
      onBackground?.();
    };
    for (const run of runs) {
      this.journal.follow(run);
      if (this.#isChild) reportWorktrees(run, emitter(this.ctx.ui));
      if (onBackground && !background) this.#movers.set(run, move);
    }
    announce(background);
    if (!this.#isChild) void this.#keepSpare(parent).catch(ignoreError("planning a spare child"));
    return runs;
  }

  /** Boots the child for a call that is coming, and keeps it until `start` claims it or `until` aborts. */
  async prepare(call: Omit<Call, "prompt">, until: AbortSignal, options?: PlanOptions): Promise<void> {
    const placed = withRunFolder({ ...call, prompt: "" }, (id) => this.supervisor.snapshot(id));
    this.supervisor.prepare(await planCall(placed, await this.readParent(), options), until);
  }

  /** The step that sends this run and the others of its call to the background, if the main agent is waiting for them. */
  backgroundMover(id: string): (() => void) | undefined {
    const run = this.supervisor.run(id);
    return run && this.#movers.get(run);
  }

  async close(reason: SessionShutdownEvent["reason"]): Promise<void> {
    this.delivery.stopWaking();
    await this.supervisor.close(`Stopped because ${ENDINGS[reason]}.`);
    if (reason !== "reload") this.supervisor.scratch.clear();
    this.delivery.flush(false);
    for (const step of this.onClose) step();
  }

  async #plan(call: Call, parent: Parent, options: PlanOptions): Promise<Plan | Error> {
    const plan = await planCall(call, parent, options);
    if (!(plan instanceof Error) && plan.undefinedClass && !this.#isChild)
      this.registry.explainClass(plan.undefinedClass, this.ctx);
    return plan;
  }

  #knownFacts({ prompt }: Call, { origin, continues }: StartOptions): RunOptions["known"] {
    return {
      ...(continues && { name: continues.name }),
      startedAtEntry: this.ctx.sessionManager.getLeafId() ?? undefined,
      userMessages: origin === "user" ? [{ action: continues ? "continued" : "started", text: prompt }] : undefined,
    };
  }

  /** The main agent must know too, since it may have seen the files as they were. */
  #tellAll(content: string): void {
    this.pi.sendMessage({ customType: RESULT_MESSAGE, content, display: true }, { triggerTurn: false });
    if (!this.ctx.hasUI) tell(this.ctx, content, "warning");
  }

  async #keepSpare(parent: Parent): Promise<void> {
    const spare = await planSpare(parent);
    this.supervisor.keepSpare(spare && mayWait(spare.process, parent.settings) ? spare : undefined);
  }

  async #confirmLeaving(): Promise<{ cancel: boolean } | undefined> {
    const running = this.supervisor.active().length;
    if (running === 0 || !this.ctx.hasUI) return undefined;
    const question = `Stop ${count(running, "subagent")}?`;
    return { cancel: !(await this.ctx.ui.confirm(question, "Leaving this session ends their work.")) };
  }
}

function byCall(runs: Run[], steps: Call[][]): Run[][] {
  const rest = [...runs];
  return steps.map(({ length }) => rest.splice(0, length));
}

function askerOf({ origin }: StartOptions): PlanOptions["asker"] {
  return origin === "user" || origin === "library" ? "user" : "model";
}
