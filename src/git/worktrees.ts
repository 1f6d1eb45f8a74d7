import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { digest } from "../digest.ts";
import { messageOf } from "../errors.ts";
import { isCheckout } from "../files.ts";
import type { ApplyOptions, Disposal, Landing, Undoing, WorktreeOptions, WorktreeResult } from "../library.d.ts";
import { ignoreError } from "../log.ts";
import { nameSome } from "../text.ts";
import { allSettled, oneAtATime, unlessAborted } from "../waiting.ts";
import { moveBase } from "./base.ts";
import { forgetDamaged, planWorktree, registerWorktree, slugOf, worktreesFolder } from "./create.ts";
import { patchOf, shortStatOf } from "./diff.ts";
import { checkGitVersion, checkoutAt } from "./git.ts";
import { Holds } from "./holds.ts";
import { applyWork, markApplied } from "./land/apply.ts";
import { fastForward } from "./land/fast-forward.ts";
import { describeLanding, describeUndoing, NOTHING_LANDED } from "./land/outcome.ts";
import { type Move, Refusal } from "./land/plan.ts";
import type { Selection } from "./land/select.ts";
import { type Landed, type LandingContext, recover } from "./land/transaction.ts";
import { findLanding, type PastLanding, undoLanding, withoutChanges } from "./land/undo.ts";
import { noteBranches, recordOwnBranches } from "./own-branches.ts";
import { PackageProvider } from "./packages/provider.ts";
import { type RemoveOptions, removeWorktree } from "./remove.ts";
import { restoreWorktree } from "./restore.ts";
import { describeWork } from "./result.ts";
import { hasWork, noWork, type SavedWork, saveWork } from "./save.ts";
import { setUpWorktree } from "./set-up.ts";
import { describeChanges, readSharedState } from "./shared-state.ts";
import { visibleFiles } from "./snapshot.ts";
import { changes } from "./stage.ts";
import { nameOf } from "./trees.ts";
import { isIntact, listWorktrees, type Worktree } from "./worktree.ts";

/** What the tools add to the library's options. */
type Asking = Pick<LandingContext, "checkFile" | "signal"> & Pick<Selection, "cwd">;

interface OpenOptions extends WorktreeOptions {
  /** Names a new worktree in place of `name`, and plays no part in finding one again. */
  label?: string;
  /** The branch that the worktree had before. It finds one whose project has moved, which changes what `key` gives. */
  branch?: string;
  /** Whether the caller asks for the packages by itself, with `packages.provide`. */
  defersPackages?: boolean;
}

export interface WorktreesHost {
  /** Tells the user of a landing that was cut short. */
  notify(text: string): void;
  /** The setting `copyPackages`. */
  copiesPackages(): boolean;
}

/** Makes, finds, applies and removes worktrees. */
export class Worktrees {
  /** Git dies on a worktree's record that is half written. */
  readonly #inTurn = oneAtATime();
  readonly holds = new Holds();
  readonly packages: PackageProvider;
  readonly #agentDir: string;
  readonly #notify: LandingContext["notify"];
  readonly #underWay = new Set<Promise<unknown>>();
  #hasGoodGit = false;
  /** Where the worktrees of all repositories are made. */
  readonly folder: string;

  constructor(agentDir: string, { notify = () => {}, copiesPackages = () => true }: Partial<WorktreesHost> = {}) {
    this.#agentDir = agentDir;
    this.#notify = notify;
    this.packages = new PackageProvider(agentDir, copiesPackages);
    this.folder = worktreesFolder(agentDir);
  }

  /** Undefined outside git and before the first commit. The worktree counts as in use until it is closed. */
  async open(cwd: string, options: OpenOptions): Promise<Worktree | undefined> {
    const checkout = await checkoutAt(cwd, this.folder);
    if (!checkout) return undefined;
    if (!this.#hasGoodGit) await checkGitVersion(cwd);
    this.#hasGoodGit = true;
    await this.recover(checkout.root);
    const { name, key, label = "", branch, commit } = options;
    const id = digest([checkout.root.replaceAll("\\", "/"), name, key], 8);
    const listed = await listWorktrees(checkout);
    let found = listed.find(({ path }) => basename(path).endsWith(id)) ?? listed.find((each) => each.branch === branch);
    if (!found || !isIntact(found)) {
      const damaged = found;
      const slug = slugOf(/[a-z\d]/i.test(label) ? label : name, id);
      const planned = await planWorktree(this.#agentDir, checkout, slug, commit);
      if (damaged) await this.#inTurn(() => forgetDamaged(this.#agentDir, damaged));
      found = await this.#inTurn(() => registerWorktree(planned));
    }
    // However often a worktree is opened, one `close` ends its use.
    const worktree = this.holds.take({ ...found, cwd: resolve(found.path, checkout.prefix) }, "open");
    const providePackages = () => this.packages.provide(worktree);
    try {
      const setUp = worktree.needsSetUp ? setUpWorktree(checkout, worktree, { ...options, providePackages }) : worktree;
      const [ready] = await allSettled([setUp, noteBranches(worktree)]);
      if (!options.defersPackages) await unlessAborted(providePackages(), options.signal);
      return ready;
    } catch (error) {
      this.holds.release(worktree);
      const isRemoved = worktree.needsSetUp && (await this.#removeUnfinished(worktree));
      throw new Error(`${messageOf(error)}${isRemoved ? "" : `\nThe worktree is kept at ${worktree.path}.`}`);
    }
  }

  /** Call this as a run begins in the worktree. The returned function names what has changed in git's shared state since. */
  async watchSharedState(worktree: Worktree): Promise<() => Promise<string[]>> {
    const [before] = await Promise.all([readSharedState(worktree), noteBranches(worktree)]);
    return async () => {
      const [after] = await Promise.all([readSharedState(worktree), recordOwnBranches(worktree)]);
      return describeChanges(worktree, before, after);
    };
  }

  /** Whether the user's checkout is still as it was when this worktree was made. */
  async isCurrent({ root, from }: Worktree): Promise<boolean> {
    const checkout = from && (await checkoutAt(root));
    return !from || (checkout?.head === from.head && (await visibleFiles(this.#agentDir, checkout)).tree === from.tree);
  }

  /** Removes a worktree in which nothing changed. Otherwise puts all its work on its branch and says where it is. */
  async close(worktree: Worktree): Promise<WorktreeResult | undefined> {
    const { path, branch } = worktree;
    this.holds.release(worktree);
    if (this.holds.isHeld(worktree)) return { path, branch, summary: "" };
    const damage = isIntact(worktree) ? {} : { damaged: true };
    try {
      return await this.#withSavedWork(worktree, async (work) => {
        const hasRemains = damage.damaged && existsSync(path);
        if (hasWork(work) || hasRemains) return { ...(await describeWork(worktree, work)), ...damage };
        const { notRemoved } = await this.#remove(worktree, work);
        return notRemoved ? { path, branch, summary: `Unchanged, but not removed: ${notRemoved}` } : undefined;
      });
    } catch (error) {
      return { path, branch, summary: `Kept as it is: ${messageOf(error)}`, ...damage };
    }
  }

  /** The worktrees of the repository that `cwd` is in, those of earlier sessions too. */
  async list(cwd: string): Promise<Worktree[]> {
    const checkout = await checkoutAt(cwd, this.folder);
    const worktrees = checkout ? await listWorktrees(checkout) : [];
    // The work of a child's child goes to the user, unless it is that child who asks.
    return worktrees.map((each) => (each.root === checkout?.root ? each : { ...each, root: each.userRoot }));
  }

  shortStat(worktree: Worktree): Promise<string> {
    return shortStatOf(worktree);
  }

  diff(worktree: Worktree, selection: Selection = {}): Promise<string> {
    return patchOf(this.#agentDir, worktree, selection);
  }

  /** Merges its work into its checkout, and removes it. If any of it cannot land, this throws and changes nothing. */
  apply(worktree: Worktree, options: ApplyOptions & Asking = {}): Promise<Disposal> {
    const { root } = worktree;
    return this.#holding(worktree, async () => {
      // The user's hooks may need the packages.
      const needsPackages = options.commit && isIntact(worktree);
      if (needsPackages) await unlessAborted(this.packages.provide(worktree), options.signal);
      const applied = await applyWork(this.#agentDir, worktree, { ...options, notify: this.#notify });
      const { saved, landed, left, submodulesLeft } = applied;
      const { otherBranches } = saved;
      let disposal: Omit<Disposal, keyof Landing>;
      if (options.paths) disposal = { otherBranches, left: left.map(nameOf) };
      else if (submodulesLeft.length > 0) disposal = { otherBranches, notRemoved: describeSubmodules(submodulesLeft) };
      else disposal = await this.#remove(worktree, saved, landed);
      if (disposal.left || disposal.notRemoved) {
        const marking = markApplied({ root, agentDir: this.#agentDir }, worktree, saved, applied.work);
        await marking.catch(ignoreError("recording what was applied"));
      }
      return { ...disposal, ...(await describeLanding(root, landed)) };
    });
  }

  /** Moves a branch to its commits, and removes it. Resolves with undefined when the branch has moved elsewhere. */
  async merge(worktree: Worktree, head: NonNullable<Move["head"]>, signal: AbortSignal): Promise<Disposal | undefined> {
    return this.#tracked(async () => {
      const landed: Landed | undefined = await fastForward(this.#agentDir, worktree, head, {
        signal,
        notify: this.#notify,
      });
      if (!landed) return undefined;
      const removing = this.#withSavedWork(
        worktree,
        (work) => this.#remove(worktree, { ...work, start: head.from }, landed),
        true,
      );
      const disposal = await removing.catch((error) => ({ otherBranches: [], notRemoved: messageOf(error) }));
      return { ...disposal, ...(await describeLanding(worktree.root, landed)) };
    });
  }

  /** Removes it and the branches that were made in it. What the user's HEAD does not hold goes to the trash. */
  discard(worktree: Worktree): Promise<Disposal> {
    return this.#withSavedWork(worktree, (work) => this.#remove(worktree, work, { dropsAll: true }), true);
  }

  /** The latest `apply` of the work on `branch` that the trash still has. `root` stands in for a checkout that has moved. */
  async findLanding(branch: string, root?: string): Promise<PastLanding | undefined> {
    const landing = await findLanding(this.#agentDir, branch);
    const hasMoved = landing && root && !isCheckout(landing.plan.root);
    return hasMoved ? { ...landing, plan: { ...landing.plan, root } } : landing;
  }

  /** Takes back the latest `apply` of its work, which is then in its worktree again. */
  undo({ branch, root }: { branch: string; root?: string }, options: Asking = {}): Promise<Undoing> {
    return this.#tracked(async () => {
      const landing = await this.findLanding(branch, root);
      if (!landing) throw new Error(`Nothing of ${branch} is applied, or the trash no longer has it.`);
      const repo = { root: landing.plan.root, agentDir: this.#agentDir };
      const existing = (await this.list(repo.root)).find((each) => each.branch === branch);
      if (existing && this.holds.isHeld(existing)) throw inUse(existing);
      const landed = await undoLanding(repo, landing, { ...options, notify: this.#notify }).catch((error) => {
        throw error instanceof Refusal ? new Error(`Nothing was undone, because ${error.reason}`) : error;
      });
      const worktree = await this.#takeWorkBack(landing, existing).catch(ignoreError("restoring a worktree"));
      return { ...(await describeUndoing(repo.root, landing.plan, landed)), worktree, trash: landing.entry };
    });
  }

  /** Finishes or reverses a landing in the checkout at `root` that was cut short. */
  recover(root: string): Promise<void> {
    return this.#tracked(() => recover({ root, agentDir: this.#agentDir }, this.#notify));
  }

  /** Stops copying packages, and resolves when no landing or removal is under way. */
  async settled(): Promise<void> {
    await Promise.allSettled([...this.#underWay, this.packages.stop()]);
  }

  async #takeWorkBack({ entry, plan }: PastLanding, existing?: Worktree): Promise<Worktree | undefined> {
    const checkout = await checkoutAt(plan.root);
    if (!existing) return checkout && this.#inTurn(() => restoreWorktree(checkout, entry));
    return this.#withSavedWork(existing, async (work) => {
      const merged = await withoutChanges({ root: plan.root, agentDir: this.#agentDir }, work.start, plan.work ?? []);
      if (!merged.isClean) return undefined;
      await moveBase(existing, work, merged.tree);
      return existing;
    });
  }

  #withSavedWork<T>(worktree: Worktree, use: (work: SavedWork) => Promise<T>, isForTrash = false): Promise<T> {
    return this.#holding(worktree, async () => use(await saveWork(worktree, isForTrash)));
  }

  /** Runs `task` as the only user of the worktree. */
  async #holding<T>(worktree: Worktree, task: () => Promise<T>): Promise<T> {
    const { branch, gitDir } = worktree;
    this.holds.release(worktree);
    if (!existsSync(gitDir)) throw new Error(`The worktree of ${branch} has been applied or removed already.`);
    if (this.holds.isHeld(worktree)) throw inUse(worktree);
    const held = this.holds.take(worktree);
    return this.#tracked(task).finally(() => this.holds.release(held));
  }

  #tracked<T>(task: () => Promise<T>): Promise<T> {
    const work = task().finally(() => this.#underWay.delete(work));
    this.#underWay.add(work);
    return work;
  }

  async #remove(worktree: Worktree, work: SavedWork, options: RemoveOptions = {}): Promise<Disposal> {
    try {
      await this.packages.stop(worktree);
      const removed = await this.#inTurn(() => removeWorktree(this.#agentDir, worktree, work, options));
      const otherBranches = work.otherBranches.filter((name) => !removed.removedBranches.includes(name));
      return { ...NOTHING_LANDED, ...removed, otherBranches };
    } catch (error) {
      return { ...NOTHING_LANDED, otherBranches: work.otherBranches, notRemoved: messageOf(error) };
    }
  }

  /** No child has worked in it. It stays only if a set-up command left changes, which the next attempt may build on. */
  async #removeUnfinished(worktree: Worktree): Promise<boolean> {
    const { path, gitDir, base } = worktree;
    if (existsSync(join(gitDir, "index")) && (await changes(path).catch(messageOf))) return false;
    return !(await this.#remove(worktree, noWork(base))).notRemoved;
  }
}

function inUse({ branch }: Worktree): Error {
  return new Error(`${branch} is in use; wait for its run, or stop it.`);
}

function describeSubmodules(names: string[]): string {
  return `Its changes to submodules were not applied: ${nameSome(names)}. Carry them over, then discard it.`;
}
