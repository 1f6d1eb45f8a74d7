import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import type { Agent } from "../agents/agent.ts";
import { findAgent } from "../agents/catalog.ts";
import { messageOf } from "../errors.ts";
import { checkGitVersion, checkoutAt, currentBranch, tipOf } from "../git/git.ts";
import { abortRebase, commitWork, rebase, squash } from "../git/merge.ts";
import { changes } from "../git/stage.ts";
import { disownUnsavedFiles, stampUnsavedFiles } from "../git/unsaved.ts";
import { isIntact, type Worktree } from "../git/worktree.ts";
import type { Worktrees } from "../git/worktrees.ts";
import type { Call } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import type { PlanOptions } from "../plan/plan.ts";
import type { Run } from "../run/run.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { clip, oneLine } from "../text.ts";
import { unlessAborted } from "../waiting.ts";
import { refuseTrespass } from "./programs.ts";
import { type Candidate, findTampering, review } from "./review.ts";
import { type Command, checkUnits, isOver, type Unit, type UnitSpec } from "./units.ts";

/** What one tool call lends the flow. A blocked flow goes on under the next call's. */
export interface FlowContext {
  parent: Parent;
  signal: AbortSignal;
  /** Runs one validation command. Resolves with evidence when it fails. */
  validate(command: Command, worktree: Worktree, seconds: number): Promise<string | undefined>;
  start(call: Call, options: PlanOptions): Promise<Run>;
  prepare(call: Call, until: AbortSignal, options: PlanOptions): Promise<void>;
}

interface FlowSetup {
  supervisor: Supervisor;
  worktrees: Worktrees;
  root: string;
  branch: string;
  implementer: Agent;
  reviewer?: Agent;
}

/** How often a unit is checked anew because the user's branch moved under it. */
const MAX_ATTEMPTS = 5;
const DEFAULT_VALIDATION_SECONDS = 1800;

/** Builds units in parallel, then checks and merges them one by one. */
export class Flow {
  readonly units: Unit[];
  readonly branch: string;
  /** Called when a unit changes its stage. */
  onChange = () => {};
  readonly #setup: FlowSetup;
  readonly #work = new Map<Unit, Promise<Snapshot>>();

  private constructor(specs: UnitSpec[], setup: FlowSetup) {
    this.units = specs.map((spec) => ({ spec, stage: "preparing" }));
    this.branch = setup.branch;
    this.#setup = setup;
  }

  /** Throws the reason when a flow cannot start here. Changes nothing. */
  static async plan(specs: UnitSpec[], supervisor: Supervisor, { cwd, catalog }: Parent): Promise<Flow> {
    checkUnits(specs);
    await checkGitVersion(cwd);
    const implementer = findAgent(catalog, "implementer");
    const reviewer = specs.some(({ review }) => review) ? findAgent(catalog, "reviewer") : undefined;
    const worktrees = await supervisor.worktrees();
    const checkout = await checkoutAt(cwd, worktrees.folder);
    if (!checkout) throw new Error("A flow needs a git repository with at least one commit.");
    await refuseTrespass(specs, checkout, worktrees.folder);
    const { root } = checkout;
    const [branch, dirty] = await Promise.all([currentBranch(root), changes(root, "no")]);
    if (!branch) throw new Error("HEAD is detached; a flow needs a checked-out branch to merge into.");
    const advice = "have the user commit or stash them";
    if (dirty) throw new Error(`Tracked files have uncommitted changes; ${advice}:\n${clip(dirty, 1000)}`);
    return new Flow(specs, { supervisor, worktrees, root, branch, implementer, reviewer });
  }

  get blocked(): Unit | undefined {
    return this.units.find(({ stage }) => stage === "blocked");
  }

  async start(context: FlowContext): Promise<void> {
    const { worktrees, root, branch } = this.#setup;
    const { parent, signal } = context;
    const commit = await tipOf(root, branch);
    const options = { key: randomUUID(), commit, setup: parent.settings.worktreeSetup, signal, defersPackages: true };
    for (const unit of this.units) {
      const work = worktrees.open(parent.cwd, { name: unit.spec.id, ...options }).then((worktree) => {
        if (!worktree) throw new Error("The checkout has no commit any more.");
        unit.worktree = worktree;
        return this.#implement(unit, context, unit.spec.prompt, unit.spec.model);
      });
      // A failure is read when the unit's turn comes.
      void Promise.allSettled([work]);
      this.#work.set(unit, work);
    }
    await this.#mergeInOrder(context);
  }

  async repair(context: FlowContext, guidance: string, model?: string): Promise<void> {
    const unit = this.blocked as Unit;
    this.#reclaimWorktrees();
    if (isOver(unit)) return this.#mergeInOrder(context);
    const task = unit.implementer?.snapshot.session ? "" : `${unit.spec.prompt}\n\n`;
    const prompt = `${task}Your work was not merged.\n\n${unit.evidence}\n\n${guidance}`;
    Object.assign(unit, { repaired: true, evidence: undefined });
    const work = this.#readyForRepair(unit, context).then((request) =>
      this.#implement(unit, context, `${prompt}\n\n${request}`, model ?? unit.spec.model),
    );
    this.#work.set(unit, work);
    await this.#mergeInOrder(context);
  }

  /** Gives up on what is not merged. Work stays where it is; worktrees without any are removed. */
  async end(): Promise<void> {
    if (this.blocked) this.#reclaimWorktrees();
    for (const unit of this.units) {
      if (!isOver(unit)) await this.#setAside(unit, unit.stage === "blocked" ? "failed" : "stopped");
    }
  }

  async #mergeInOrder(context: FlowContext): Promise<void> {
    for (const unit of this.units) {
      if (isOver(unit)) continue;
      let isRepairable = !unit.repaired;
      const evidence = await this.#merge(unit, context).catch((error) => {
        isRepairable = false;
        return messageOf(error);
      });
      if (context.signal.aborted) break;
      if (!evidence) continue;
      unit.evidence = evidence;
      if (isRepairable) {
        this.#stage(unit, "blocked");
        break;
      }
      await this.#setAside(unit, "failed");
    }
    await Promise.allSettled(this.#work.values());
    if (!this.blocked || context.signal.aborted) return this.end();
    for (const { worktree } of this.units) if (worktree) this.#setup.worktrees.holds.release(worktree);
  }

  /** While the flow is blocked its worktrees are free, so one may have been applied or discarded since. */
  #reclaimWorktrees(): void {
    for (const unit of this.units) {
      if (isOver(unit) || !unit.worktree) continue;
      if (existsSync(unit.worktree.gitDir)) unit.worktree = this.#setup.worktrees.holds.take(unit.worktree, "open");
      else {
        Object.assign(unit, {
          worktree: undefined,
          evidence: "It was applied or discarded while the flow was blocked.",
        });
        this.#stage(unit, "stopped");
      }
    }
  }

  /** Resolves with evidence of what a repair could put right, and throws what it could not. */
  async #merge(unit: Unit, context: FlowContext): Promise<string | undefined> {
    const { worktrees, root, branch } = this.#setup;
    const { signal } = context;
    const built = await (this.#work.get(unit) as Promise<Snapshot>);
    const worktree = unit.worktree as Worktree;
    if (!isIntact(worktree)) throw new Error(`Its worktree ${worktree.path} was deleted or cut off from git.`);
    const said = clip(built.output, 2000);
    if (built.outcome !== "completed") return `The implementer did not complete: ${built.cause}\n${said}`.trim();
    // The user's hooks and the validation need the packages, which the implementer may never have waited for.
    await unlessAborted(worktrees.packages.provide(worktree), signal);
    const refusal = await commitWork(worktree, branch, oneLine(unit.spec.prompt, 72), signal).catch(messageOf);
    if (refusal) return `Its work could not be committed:\n${refusal}\n\nThe implementer said: ${said}`;

    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      signal.throwIfAborted();
      this.#stage(unit, "rebasing");
      const base = await tipOf(root, branch);
      const conflicts = await rebase(worktree, base, signal);
      if (conflicts.length > 0) {
        unit.conflicted = true;
        await abortRebase(worktree);
        return `Its rebase conflicts in: ${conflicts.join(", ")}`;
      }
      const tip = await tipOf(root, worktree.branch);
      const evidence = await this.#check(unit, { worktree, base, tip }, context);
      if (evidence) return evidence;
      signal.throwIfAborted();
      if (tip === base) return this.#setAside(unit, "done");
      this.#stage(unit, "merging");
      unit.disposal = await worktrees.merge(worktree, { branch, from: base, to: tip }, signal);
      if (!unit.disposal) continue;
      unit.tip = tip;
      this.#stage(unit, "merged");
      return undefined;
    }
    throw new Error(`${branch} moved during each of ${MAX_ATTEMPTS} validations.`);
  }

  async #check(unit: Unit, candidate: Candidate, context: FlowContext): Promise<string | undefined> {
    const { supervisor, implementer, reviewer: agent } = this.#setup;
    const { worktree, base, tip } = candidate;
    const { id, name = id, validation, review: criterion } = unit.spec;
    const needsReview = criterion && agent && tip !== base;
    const call = { agent: agent?.name ?? "", name, cwd: worktree.cwd, prompt: "Review" };
    const over = new AbortController();
    try {
      if (needsReview) await context.prepare(call, over.signal, { agent });
      this.#stage(unit, "validating");
      const seconds = implementer.timeout ?? context.parent.settings.timeout ?? DEFAULT_VALIDATION_SECONDS;
      const failure = await validateAll(validation, worktree, seconds, context);
      if (failure) return failure;
      const tampering = await findTampering(candidate, "Validation");
      if (tampering || !needsReview) return tampering;
      const ask = (prompt: string, earlier?: Snapshot) =>
        this.#run(unit, "reviewer", { ...call, prompt }, context, earlier);
      return await review(candidate, { criterion, patchPath: supervisor.scratch.path(".patch"), ask });
    } finally {
      over.abort();
    }
  }

  /** Returns what the implementer is asked to do. A conflict is set up for it, since a sandbox may forbid it to rebase. */
  async #readyForRepair({ conflicted, worktree }: Unit, { signal }: FlowContext): Promise<string> {
    const { root, branch } = this.#setup;
    let conflicts: string[] = [];
    if (conflicted && worktree) {
      await squash(worktree, signal);
      conflicts = await rebase(worktree, await tipOf(root, branch), signal);
    }
    if (conflicts.length === 0) return "Commit the repair.";
    return `A rebase on ${branch} has stopped at conflicts in ${conflicts.join(", ")}. Resolve them, and finish it if you can.`;
  }

  async #implement(unit: Unit, context: FlowContext, prompt: string, model?: string): Promise<Snapshot> {
    const { implementer: agent } = this.#setup;
    const { id, name = id } = unit.spec;
    const call = { agent: agent.name, name, model, cwd: unit.worktree?.cwd, prompt };
    const built = await this.#run(unit, "implementer", call, context, unit.implementer?.snapshot);
    this.#stage(unit, "waiting");
    return built;
  }

  /** Runs one of the flow's two agents, in the conversation of `earlier` if there is one. */
  async #run(unit: Unit, role: "implementer" | "reviewer", call: Call, context: FlowContext, earlier?: Snapshot) {
    context.signal.throwIfAborted();
    const run = await context.start(call, { agent: this.#setup[role], session: earlier?.session });
    unit[role] = run;
    this.#stage(unit, role === "reviewer" ? "reviewing" : "implementing");
    const result = await run.done;
    // Windows will not remove a folder in which a process still runs.
    await run.released;
    return result;
  }

  async #setAside(unit: Unit, stage: "done" | "failed" | "stopped"): Promise<undefined> {
    unit.leftBehind = unit.worktree && (await this.#setup.worktrees.close(unit.worktree));
    this.#stage(unit, stage);
  }

  #stage(unit: Unit, stage: Unit["stage"]): void {
    unit.stage = stage;
    this.onChange();
  }
}

/** Resolves with the evidence of the first command that fails. What the commands build is nobody's work. */
async function validateAll(commands: Command[], worktree: Worktree, seconds: number, context: FlowContext) {
  const before = await stampUnsavedFiles(worktree.path);
  try {
    for (const command of commands) {
      const failure = await context.validate(command, worktree, seconds);
      if (failure) return failure;
    }
    return undefined;
  } finally {
    await disownUnsavedFiles(worktree, before);
  }
}
