import { existsSync } from "node:fs";
import { mkdir, realpath } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { digest } from "../digest.ts";
import { messageOf } from "../errors.ts";
import { oneAtATime } from "../serial.ts";
import { createIgnoredFolder, moveToTrash } from "../trash.ts";
import { applyWork } from "./apply.ts";
import { type Checkout, checkoutAt, git, gitMaybe, tipOf } from "./git.ts";
import { Holds } from "./holds.ts";
import { nameSome } from "./names.ts";
import { removeWorktree, type Trashed } from "./remove.ts";
import { describeWork } from "./result.ts";
import { hasWork, type SavedWork, saveWork, startOf } from "./save.ts";
import { type SetUpOptions, setUpWorktree } from "./set-up.ts";
import { commitTree, visibleFiles } from "./snapshot.ts";
import { changedGitlinks, changes } from "./stage.ts";
import {
  branchFor,
  gitDirOf,
  isIntact,
  listWorktrees,
  type Worktree,
  type WorktreeResult,
  worktreeAt,
  writeRecord,
} from "./worktree.ts";

export interface WorktreeOptions extends SetUpOptions {
  /** Any text. Its letters and digits start the names of the folder and the branch. */
  name: string;
  /** The same name and key in the same repository open the same worktree. */
  key?: string;
  /** Names a new worktree in place of `name`, and plays no part in finding one again. */
  label?: string;
}

/** What became of a worktree that was applied or discarded. */
export interface Disposal {
  /** The files of the checkout that changed. */
  applied: string[];
  /** Branches with commits of the child's that were neither applied nor removed. */
  otherBranches: string[];
  trashed?: Trashed;
  /** Why the worktree is still there. */
  notRemoved?: string;
}

/** Makes, finds, applies and removes worktrees. */
export class Worktrees {
  /** Git reads every worktree's record while it adds or removes one, and dies on a record that is half written. */
  readonly #inTurn = oneAtATime();
  /** Two merges into the same files must not overlap. */
  readonly #disposeInTurn = oneAtATime();
  readonly #holds = new Holds();
  readonly #agentDir: string;
  /** Where the worktrees of all repositories are made. */
  readonly folder: string;

  constructor(agentDir = getAgentDir()) {
    this.#agentDir = agentDir;
    this.folder = resolve(agentDir, "worktrees");
  }

  /** Undefined outside git and before the first commit. The worktree counts as in use until it is closed. */
  async open(cwd: string, options: WorktreeOptions): Promise<Worktree | undefined> {
    const checkout = await checkoutAt(cwd, this.folder);
    if (!checkout) return undefined;
    const id = digest([checkout.root.replaceAll("\\", "/"), options.name, options.key], 8);
    const known = (await listWorktrees(checkout)).find(({ path }) => basename(path).endsWith(id));
    const found = known && isIntact(known) ? known : await this.#create(checkout, id, options, known);
    const worktree = this.hold({ ...found, cwd: resolve(found.path, checkout.prefix) });
    if (!worktree.needsSetUp) return worktree;
    try {
      return await setUpWorktree(checkout, worktree, options);
    } catch (error) {
      const isRemoved = await this.#removeUnfinished(worktree);
      throw new Error(`${messageOf(error)}${isRemoved ? "" : `\nThe worktree is kept at ${worktree.path}.`}`);
    }
  }

  /** Marks a worktree as in use until the returned one is closed or released. */
  hold(worktree: Worktree): Worktree {
    return this.#holds.take(worktree);
  }

  release(worktree: Worktree): void {
    this.#holds.release(worktree);
  }

  /** Whether the user's checkout is still as it was when this worktree was made. */
  async isCurrent({ root, from }: Worktree): Promise<boolean> {
    const checkout = from && (await checkoutAt(root));
    return !from || (checkout?.head === from.head && (await visibleFiles(checkout)).tree === from.tree);
  }

  /** Removes a worktree in which nothing changed. Otherwise puts all its work on its branch and says where it is. */
  async close(worktree: Worktree): Promise<WorktreeResult | undefined> {
    const { path, branch } = worktree;
    this.release(worktree);
    if (this.#holds.isHeldByOthers(worktree)) return { path, branch, summary: "" };
    const damage = isIntact(worktree) ? {} : { damaged: true };
    try {
      return await this.#disposeInTurn(async () => {
        const work = await saveWork(worktree);
        if (hasWork(work) || damage.damaged) return { ...(await describeWork(worktree, work)), ...damage };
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

  isInUse(worktree: Worktree): boolean {
    return this.#holds.isHeldByOthers(worktree);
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
  apply(worktree: Worktree): Promise<Disposal> {
    return this.#dispose(worktree, async (work) => {
      if (!isIntact(worktree) && existsSync(worktree.path)) {
        throw new Error(`${worktree.path} is no git worktree any more; copy what you need from it, and discard it.`);
      }
      const applied = await applyWork(worktree, work);
      const submodules = await changedSubmodules(worktree, work);
      if (submodules.length === 0) return { ...(await this.#remove(worktree, work)), applied };
      const notRemoved = `Its changes to submodules were not applied: ${nameSome(submodules)}. Carry them over, then discard it.`;
      return { applied, otherBranches: work.otherBranches, notRemoved };
    });
  }

  /** Removes it and its branch. What the user's HEAD does not hold goes to the trash. */
  discard(worktree: Worktree): Promise<Disposal> {
    return this.#dispose(worktree, (work) => this.#remove(worktree, work));
  }

  #dispose(worktree: Worktree, use: (work: SavedWork) => Promise<Disposal>): Promise<Disposal> {
    const { branch, gitDir } = worktree;
    this.release(worktree);
    return this.#disposeInTurn(async () => {
      if (!existsSync(gitDir)) throw new Error(`The worktree of ${branch} has been applied or removed already.`);
      if (this.isInUse(worktree)) throw new Error(`The worktree of ${branch} is in use; wait for its run, or stop it.`);
      const held = this.hold(worktree);
      return saveWork(worktree)
        .then(use)
        .finally(() => this.release(held));
    });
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
    this.release(worktree);
    if (existsSync(join(gitDir, "index")) && (await changes(path).catch(messageOf))) return false;
    const noWork = { start: base, tip: base, otherBranches: [], unsaved: { files: [], entries: [] } };
    return !(await this.#remove(worktree, noWork)).notRemoved;
  }

  async #create(checkout: Checkout, id: string, options: WorktreeOptions, damaged?: Worktree): Promise<Worktree> {
    const { root, head } = checkout;
    const { name, label = "", commit } = options;
    const userRoot = worktreeAt(root)?.userRoot ?? root;
    const folder = join(
      await realpath(await createIgnoredFolder(this.folder)),
      slugOf(basename(userRoot), digest([userRoot], 8)),
    );
    await mkdir(folder, { recursive: true });
    const path = join(folder, slugOf(/[A-Za-z0-9]/.test(label) ? label : name, id));
    const branch = branchFor(path);

    const { tree, leftOut } = commit ? { tree: checkout.tree, leftOut: [] } : await visibleFiles(checkout);
    const isDirty = tree !== checkout.tree;
    const base =
      commit ?? (isDirty ? await commitTree(root, tree, [head], "Uncommitted work of the main checkout") : head);
    return this.#inTurn(async () => {
      if (damaged) await forgetDamaged(this.#agentDir, damaged);
      await addWorktree(root, path, branch, base);
      const place = { root, userRoot, path, cwd: path, branch, gitDir: gitDirOf(path) as string };
      const worktree = { ...place, base, needsSetUp: true, from: { head, tree }, leftOut };
      await writeRecord(worktree);
      return worktree;
    });
  }
}

function slugOf(text: string, id: string): string {
  return [...(text.slice(0, 30).match(/[A-Za-z0-9]+/g) ?? []), id].join("-");
}

async function addWorktree(root: string, path: string, branch: string, base: string): Promise<void> {
  // An earlier worktree of this conversation was removed without its branch, which may hold work.
  const old = await gitMaybe(root, ["rev-parse", "--verify", "--short", `refs/heads/${branch}`]);
  if (old) await git(root, ["branch", "--move", branch, `${branch}-${old}`]);
  // The reflog is what shows the commits that a child switched away from.
  const options = { config: ["core.logAllRefUpdates=true"] };
  await git(root, ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", branch, path, base], options);
}

/** Makes room for a conversation's new worktree. The old one's branch stays, and its remains go to the trash. */
async function forgetDamaged(agentDir: string, { root, path }: Worktree): Promise<void> {
  if (existsSync(path)) await moveToTrash(agentDir, path);
  await git(root, ["worktree", "remove", path]);
}

async function changedSubmodules(worktree: Worktree, { start, tip }: SavedWork): Promise<string[]> {
  const { root, path } = worktree;
  const moved = await changedGitlinks(root, ["diff-tree", "-r", start, tip]);
  // All else has been committed by now.
  const status = existsSync(join(path, ".gitmodules")) ? await changes(path) : "";
  return [...new Set([...moved, ...status.split("\n").flatMap((line) => line.slice(3) || [])])];
}
