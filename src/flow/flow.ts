import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import type { Agent } from "../agents/agent.ts";
import { findAgent } from "../agents/catalog.ts";
import { messageOf } from "../errors.ts";
import { checkoutAt, git } from "../git/git.ts";
import { attachHeadToBranch, currentBranch, fastForward, rebase, tipOf } from "../git/merge.ts";
import { changes, newIgnoredFiles, type Worktree } from "../git/worktree.ts";
import type { Worktrees } from "../git/worktrees.ts";
import type { Call } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import type { PlanOptions } from "../plan/plan.ts";
import type { Run } from "../run/run.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { clip } from "../text.ts";
import { type Command, checkUnits, isMerged, type Unit, type UnitSpec } from "./units.ts";

/** What one tool call lends the flow. A blocked flow goes on under the next call's. */
export interface FlowContext {
  parent: Parent;
  signal: AbortSignal;
  /** Runs one validation command. Resolves with evidence when it fails. */
  validate(command: Command, cwd: string, seconds: number): Promise<string | undefined>;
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
    this.units = specs.map((spec) => ({ spec, stage: "preparing", written: [] }));
    this.branch = setup.branch;
    this.#setup = setup;
  }

  /** Throws the reason when a flow cannot start here. Changes nothing. */
  static async plan(specs: UnitSpec[], supervisor: Supervisor, { cwd, catalog }: Parent): Promise<Flow> {
    checkUnits(specs);
    const implementer = findAgent(catalog, "implementer");
    const reviewer = specs.some(({ review }) => review) ? findAgent(catalog, "reviewer") : undefined;
    const root = (await checkoutAt(cwd))?.root;
    if (!root) throw new Error("A flow needs a git repository with at least one commit.");
    const [branch, dirty] = await Promise.all([currentBranch(root), changes(root, "--untracked-files=no")]);
    if (!branch) throw new Error("HEAD is detached; a flow needs a checked-out branch to merge into.");
    if (dirty)
      throw new Error(
        `Tracked files have uncommitted changes; have the user commit or stash them:\n${clip(dirty, 1000)}`,
      );
    return new Flow(specs, {
      supervisor,
      worktrees: await supervisor.worktrees(),
      root,
      branch,
      implementer,
      reviewer,
    });
  }

  get blocked(): Unit | undefined {
    return this.units.find(({ stage }) => stage === "blocked");
  }

  async start(context: FlowContext): Promise<void> {
    const { worktrees, root, branch } = this.#setup;
    const { parent, signal } = context;
    const options = {
      key: randomUUID(),
      commit: await tipOf(root, branch),
      setup: parent.settings.worktreeSetup,
      signal,
    };
    for (const unit of this.units) {
      const work = worktrees.open(parent.cwd, { name: unit.spec.id, ...options }).then((worktree) => {
        if (!worktree) throw new Error("The checkout has no commit any more.");
        unit.worktree = worktree;
        return this.#implement(unit, context, unit.spec.prompt, unit.spec.model);
      });
      work.catch(() => {});
      this.#work.set(unit, work);
    }
    await this.#mergeInOrder(context);
  }

  async repair(context: FlowContext, guidance: string, model?: string): Promise<void> {
    const unit = this.blocked as Unit;
    const task = unit.implementer?.snapshot.session ? "" : `${unit.spec.prompt}\n\n`;
    const prompt = `${task}Your work was not merged.\n\n${unit.evidence}\n\n${guidance}\n\nCommit the repair.`;
    Object.assign(unit, { repaired: true, evidence: undefined });
    this.#work.set(unit, this.#implement(unit, context, prompt, model ?? unit.spec.model));
    await this.#mergeInOrder(context);
  }

  /** Gives up on what is not merged. Work stays where it is; worktrees without any are removed. */
  async end(): Promise<void> {
    for (const unit of this.units) {
      if (isMerged(unit)) continue;
      unit.kept = unit.worktree && (await this.#setup.worktrees.close(unit.worktree));
      this.#stage(unit, unit.stage === "blocked" || unit.stage === "failed" ? "failed" : "stopped");
    }
  }

  async #mergeInOrder(context: FlowContext): Promise<void> {
    for (const unit of this.units) {
      if (isMerged(unit)) continue;
      try {
        unit.evidence = await this.#merge(unit, context);
        context.signal.throwIfAborted();
        if (unit.evidence) this.#stage(unit, unit.repaired ? "failed" : "blocked");
      } catch (error) {
        unit.evidence = context.signal.aborted ? undefined : messageOf(error);
        if (unit.evidence) this.#stage(unit, "failed");
        break;
      }
      if (unit.evidence) break;
    }
    await Promise.allSettled(this.#work.values());
    if (!this.blocked || context.signal.aborted) await this.end();
  }

  /** Resolves with evidence when the unit is blocked, and throws when the flow cannot go on. */
  async #merge(unit: Unit, context: FlowContext): Promise<string | undefined> {
    const { worktrees, root, branch } = this.#setup;
    const built = await (this.#work.get(unit) as Promise<Snapshot>);
    const worktree = unit.worktree as Worktree;
    if (built.outcome !== "completed")
      return `The implementer did not complete: ${built.cause}\n${clip(built.output, 2000)}`.trim();
    const unfit = await attachHeadToBranch(worktree);
    if (unfit) return `${unfit}\n\nThe implementer said: ${clip(built.output, 2000)}`;

    // Before validation adds its own.
    const ignoredFiles = await newIgnoredFiles(worktree);

    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      context.signal.throwIfAborted();
      this.#stage(unit, "rebasing");
      const base = await tipOf(root, branch);
      const tip = await rebase(worktree, base);
      worktree.base = base;
      const evidence = await this.#check(unit, worktree, tip, context);
      if (evidence) return evidence;
      context.signal.throwIfAborted();
      this.#stage(unit, "merging");
      if (!(await fastForward(root, branch, base, tip))) continue;
      // Ignored files are mostly build output. Not those that the implementer wrote, nor all that it has to show.
      const isWork = (ignored: string) =>
        tip === base ||
        unit.written.some((file) => resolve(worktree.cwd, file).startsWith(join(worktree.path, ignored)));
      const work = ignoredFiles.filter(isWork).slice(0, 10).join(", ");
      Object.assign(unit, {
        tip,
        warning: work ? `it has files that git ignores: ${work}` : await worktrees.remove(worktree, tip),
      });
      this.#stage(unit, tip === base ? "done" : "merged");
      return undefined;
    }
    throw new Error(`${branch} moved during each of ${MAX_ATTEMPTS} validations.`);
  }

  async #check(unit: Unit, worktree: Worktree, tip: string, context: FlowContext): Promise<string | undefined> {
    const { supervisor, implementer, reviewer } = this.#setup;
    const { path, cwd, base } = worktree;
    const { id, name = id, validation, review } = unit.spec;
    const tampering = async (who: string) => {
      const [dirty, head] = await Promise.all([changes(path), git(path, ["rev-parse", "HEAD"])]);
      return dirty || head !== tip ? `${who} changed the worktree:\n${clip(dirty, 2000) || "HEAD moved."}` : undefined;
    };
    const reviewing = review && reviewer && tip !== base && { agent: reviewer.name, name, cwd, prompt: "Review" };
    const over = new AbortController();
    try {
      if (reviewing) await context.prepare(reviewing, over.signal, { agent: reviewer, inWorktree: true });
      this.#stage(unit, "validating");
      const seconds = implementer.timeout ?? context.parent.settings.timeout ?? DEFAULT_VALIDATION_SECONDS;
      for (const command of validation) {
        const failure = await context.validate(command, cwd, seconds);
        if (failure) return failure;
      }
      const changed = await tampering("Validation");
      if (changed || !reviewing) return changed;

      const patchPath = supervisor.scratch.path(".patch");
      await git(path, ["diff-tree", "-p", "-M", `--output=${patchPath}`, base, tip]);
      const prompt = `Review the change ${JSON.stringify({ base, tip, patchPath })} by this criterion:\n\n${review}\n\n${VERDICT}`;
      const verdict = await this.#run(unit, "reviewer", { ...reviewing, prompt }, context, { agent: reviewer });
      if (verdict.outcome !== "completed") return `The reviewer did not complete: ${verdict.cause}`;
      if (verdict.output.trim() !== "PASS") return `The review did not pass:\n${clip(verdict.output, 8000)}`;
      return await tampering("The reviewer");
    } finally {
      over.abort();
    }
  }

  async #implement(unit: Unit, context: FlowContext, prompt: string, model?: string): Promise<Snapshot> {
    const { implementer: agent } = this.#setup;
    const { id, name = id } = unit.spec;
    const call = { agent: agent.name, name, model, cwd: unit.worktree?.cwd, prompt };
    const built = await this.#run(unit, "implementer", call, context, {
      agent,
      session: unit.implementer?.snapshot.session,
    });
    unit.written.push(...built.files);
    this.#stage(unit, "waiting");
    return built;
  }

  async #run(
    unit: Unit,
    role: "implementer" | "reviewer",
    call: Call,
    { start, signal }: FlowContext,
    options: PlanOptions,
  ) {
    signal.throwIfAborted();
    const run = await start(call, { ...options, inWorktree: true });
    unit[role] = run;
    this.#stage(unit, role === "reviewer" ? "reviewing" : "implementing");
    const result = await run.done;
    // Windows will not remove a folder in which a process still runs.
    await run.released;
    return result;
  }

  #stage(unit: Unit, stage: Unit["stage"]): void {
    unit.stage = stage;
    this.onChange();
  }
}

const VERDICT =
  "If the change meets it, answer with the single word PASS and nothing else. Otherwise say what must change.";
