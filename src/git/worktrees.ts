import { existsSync } from "node:fs";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { digest } from "../digest.ts";
import { messageOf } from "../errors.ts";
import { oneAtATime } from "../serial.ts";
import { checkoutAt, git, gitMaybe } from "./git.ts";
import type { SetUpOptions } from "./set-up.ts";
import { setUpWorktree } from "./set-up.ts";
import { commitUnchecked, visibleTree } from "./snapshot.ts";
import { removeSubmodules } from "./submodules.ts";
import type { Worktree, WorktreeResult } from "./worktree.ts";
import { readRecord, saveWork, WORKTREES } from "./worktree.ts";

export interface WorktreeOptions extends SetUpOptions {
  /** Any text. Its letters and digits start the names of the folder and the branch. */
  name: string;
  /** The same name and key in the same repository open the same worktree. */
  key?: string;
}

/** Makes and removes worktrees. */
export class Worktrees {
  /** Git reads every worktree's record while it adds or removes one, and dies on a record that is half written. */
  readonly #inTurn = oneAtATime();

  /** Undefined outside git and before the first commit. */
  async open(cwd: string, options: WorktreeOptions): Promise<Worktree | undefined> {
    const { name, key, commit } = options;
    const checkout = await checkoutAt(cwd);
    if (!checkout) return undefined;
    const { root, head } = checkout;
    const slug = [...(name.slice(0, 30).match(/[A-Za-z0-9]+/g) ?? []), digest([root, name, key], 8)].join("-");
    const path = join(root, WORKTREES, slug);
    const place = { root, path, cwd: resolve(path, checkout.prefix), branch: `subagent/${slug}` };
    if (existsSync(join(path, ".git"))) {
      const record = await readRecord(path);
      if (record) return { ...place, ...record };
      return setUpWorktree(checkout, { ...place, base: await git(path, ["rev-parse", "HEAD"]), ignored: [] }, options);
    }

    await mkdir(join(root, WORKTREES), { recursive: true });
    await this.#inTurn(() => writeFile(join(root, WORKTREES, ".gitignore"), "*\n", { flag: "wx" }).catch(() => {}));
    const tree = commit ? checkout.tree : await visibleTree(checkout);
    const start =
      tree === checkout.tree
        ? head
        : await commitUnchecked(root, tree, [head], "Uncommitted work of the main checkout");
    const worktree = { ...place, base: commit ?? start, ignored: [], from: { head, tree } };
    await this.#inTurn(() => register(worktree));
    try {
      return await setUpWorktree(checkout, worktree, options);
    } catch (error) {
      const refusal = await this.remove(worktree);
      throw new Error(`${messageOf(error)}${refusal ? `\nThe worktree is kept at ${path}.` : ""}`);
    }
  }

  /** Whether the user's checkout is still as it was when this worktree was made. */
  async isCurrent({ root, from }: Worktree): Promise<boolean> {
    const checkout = from && (await checkoutAt(root));
    return !from || (checkout?.head === from.head && (await visibleTree(checkout)) === from.tree);
  }

  /** Removes a worktree in which nothing changed. Otherwise puts all its work on its branch and says where it is. */
  async close(worktree: Worktree): Promise<WorktreeResult | undefined> {
    const { path, branch } = worktree;
    try {
      const result = await saveWork(worktree);
      const refusal = result ? undefined : await this.remove(worktree);
      return refusal ? { path, branch, summary: `Unchanged, but not removed: ${refusal}` } : result;
    } catch (error) {
      return { path, branch, summary: `Kept as it is: ${messageOf(error)}` };
    }
  }

  /** Removes the worktree, and its branch if that is still at `tip`. Never forces; returns why it could not. */
  async remove({ root, path, branch, base }: Worktree, tip = base): Promise<string | undefined> {
    try {
      // To git these are ignored files, which it would delete without a word.
      const nested = (await readdir(join(path, WORKTREES)).catch(() => [])).filter((name) => name !== ".gitignore");
      if (nested.length > 0) return `it holds other worktrees, in ${join(path, WORKTREES)}`;
      await this.#inTurn(async () => {
        await removeSubmodules(path);
        await git(root, ["-c", "status.showUntrackedFiles=normal", "worktree", "remove", path]);
        await git(root, ["update-ref", "-d", `refs/heads/${branch}`, tip]);
      });
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }
}

async function register({ root, path, branch, base }: Worktree): Promise<void> {
  const add = () => git(root, ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", branch, path, base]);
  await add().catch(async (error) => {
    // The user removed an earlier worktree of this conversation and left its branch, which may hold work.
    const old = await gitMaybe(root, ["rev-parse", "--short", `refs/heads/${branch}`]);
    if (!old) throw error;
    if (!existsSync(path)) await gitMaybe(root, ["worktree", "remove", path]);
    await git(root, ["branch", "--move", branch, `${branch}-${old}`]);
    await add();
  });
}
