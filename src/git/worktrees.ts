import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { digest } from "../digest.ts";
import { messageOf } from "../errors.ts";
import type { Disposal, WorktreeOptions, WorktreeResult } from "../library.d.ts";
import { nameSome } from "../text.ts";
import { oneAtATime } from "../waiting.ts";
import { applyWork, changedSubmodules, type FileCheck } from "./apply.ts";
import { forgetDamaged, planWorktree, registerWorktree, slugOf } from "./create.ts";
import { checkGitVersion, checkoutAt, git, gitMaybe, tipOf } from "./git.ts";
import { Holds } from "./holds.ts";
import { relinkPackages } from "./packages.ts";
import { removeWorktree } from "./remove.ts";
import { describeWork } from "./result.ts";
import { hasWork, noWork, type SavedWork, saveWork, startOf } from "./save.ts";
import { setUpWorktree } from "./set-up.ts";
import { visibleFiles } from "./snapshot.ts";
import { changes } from "./stage.ts";
import { isIntact, listWorktrees, type Worktree } from "./worktree.ts";

interface OpenOptions extends WorktreeOptions {
  /** Names a new worktree in place of `name`, and plays no part in finding one again. */
  label?: string;
  /** The branch that the worktree had before. It finds one whose project has moved, which changes what `key` gives. */
  branch?: string;
}

/** Makes, finds, applies and removes worktrees. */
export class Worktrees {
  /** Git dies on a worktree's record that is half written, and two merges into the same files must not overlap. */
  readonly #inTurn = oneAtATime();
  readonly holds = new Holds();
  readonly #agentDir: string;
  #hasGoodGit = false;
  /** Where the worktrees of all repositories are made. */
  readonly folder: string;

  constructor(agentDir: string) {
    this.#agentDir = agentDir;
    this.folder = resolve(agentDir, "worktrees");
  }

  /** Undefined outside git and before the first commit. The worktree counts as in use until it is closed. */
  async open(cwd: string, options: OpenOptions): Promise<Worktree | undefined> {
    const checkout = await checkoutAt(cwd, this.folder);
    if (!checkout) return undefined;
    if (!this.#hasGoodGit) await checkGitVersion(cwd);
    this.#hasGoodGit = true;
    const { name, key, label = "", branch, commit } = options;
    const id = digest([checkout.root.replaceAll("\\", "/"), name, key], 8);
    const listed = await listWorktrees(checkout);
    let found = listed.find(({ path }) => basename(path).endsWith(id)) ?? listed.find((each) => each.branch === branch);
    if (!found || !isIntact(found)) {
      const damaged = found;
      const slug = slugOf(/[a-z\d]/i.test(label) ? label : name, id);
      const planned = await planWorktree(checkout, this.folder, slug, commit);
      if (damaged) await this.#inTurn(() => forgetDamaged(this.#agentDir, damaged));
      found = await this.#inTurn(() => registerWorktree(planned));
    }
    // However often a worktree is opened, one `close` ends its use.
    const worktree = this.holds.take({ ...found, cwd: resolve(found.path, checkout.prefix) }, "open");
    if (!worktree.needsSetUp) {
      await relinkPackages(worktree);
      return worktree;
    }
    try {
      return await setUpWorktree(checkout, worktree, options);
    } catch (error) {
      const isRemoved = await this.#removeUnfinished(worktree);
      throw new Error(`${messageOf(error)}${isRemoved ? "" : `\nThe worktree is kept at ${worktree.path}.`}`);
    }
  }

  /** Whether the user's checkout is still as it was when this worktree was made. */
  async isCurrent({ root, from }: Worktree): Promise<boolean> {
    const checkout = from && (await checkoutAt(root));
    return !from || (checkout?.head === from.head && (await visibleFiles(checkout)).tree === from.tree);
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

  /** The size of the work on its branch, such as "2 files changed, 5 insertions(+)". */
  async shortStat({ root, base, branch }: Worktree): Promise<string> {
    return (await gitMaybe(root, ["diff", "--shortstat", `${base}...refs/heads/${branch}`, "--"]))?.trim() ?? "";
  }

  /** Its work as a patch, uncommitted files included. Changes nothing. */
  async diff(worktree: Worktree): Promise<string> {
    const { root, path, branch } = worktree;
    const checkout = isIntact(worktree) ? await checkoutAt(path) : undefined;
    const head = checkout?.head ?? (await tipOf(root, branch));
    const tree = checkout ? (await visibleFiles(checkout)).tree : head;
    return git(root, ["diff-tree", "-p", "-M", "--stat", await startOf(worktree, head), tree]);
  }

  /** Merges its work into the files of its checkout, and removes it. On a conflict this throws and changes nothing. */
  apply(worktree: Worktree, checkFile?: FileCheck): Promise<Disposal> {
    return this.#withSavedWork(worktree, async (work) => {
      if (!isIntact(worktree) && existsSync(worktree.path)) {
        throw new Error(`${worktree.path} is no git worktree any more; copy what you need from it, and discard it.`);
      }
      const applied = await this.#inTurn(() => applyWork(this.#agentDir, worktree, work, checkFile));
      const submodules = await changedSubmodules(worktree, work);
      if (submodules.length === 0) return { ...(await this.#remove(worktree, work)), ...applied };
      const notRemoved = `Its changes to submodules were not applied: ${nameSome(submodules)}. Carry them over, then discard it.`;
      return { ...applied, otherBranches: work.otherBranches, notRemoved };
    });
  }

  /** Removes it and its branch. What the user's HEAD does not hold goes to the trash. */
  discard(worktree: Worktree): Promise<Disposal> {
    return this.#withSavedWork(worktree, (work) => this.#remove(worktree, work), true);
  }

  async #withSavedWork<T>(worktree: Worktree, use: (work: SavedWork) => Promise<T>, isForTrash = false): Promise<T> {
    const { branch, gitDir } = worktree;
    this.holds.release(worktree);
    if (!existsSync(gitDir)) throw new Error(`The worktree of ${branch} has been applied or removed already.`);
    if (this.holds.isHeld(worktree)) throw new Error(`${branch} is in use; wait for its run, or stop it.`);
    const held = this.holds.take(worktree);
    try {
      return await use(await saveWork(worktree, isForTrash));
    } finally {
      this.holds.release(held);
    }
  }

  async #remove(worktree: Worktree, work: SavedWork): Promise<Disposal> {
    const disposal = { applied: [], otherBranches: work.otherBranches };
    try {
      return { ...disposal, trashed: await this.#inTurn(() => removeWorktree(this.#agentDir, worktree, work)) };
    } catch (error) {
      return { ...disposal, notRemoved: messageOf(error) };
    }
  }

  /** No child has worked in it. It stays only if a set-up command left changes, which the next attempt may build on. */
  async #removeUnfinished(worktree: Worktree): Promise<boolean> {
    const { path, gitDir, base } = worktree;
    this.holds.release(worktree);
    if (existsSync(join(gitDir, "index")) && (await changes(path).catch(messageOf))) return false;
    return !(await this.#remove(worktree, noWork(base))).notRemoved;
  }
}
