import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, realpath, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { tether } from "../tether.ts";
import { digest, messageOf, shellWord } from "../text.ts";
import { addSubmodules, copyPiConfig, LIST_IGNORED, linkPackages, removeSubmodules, WORKTREES } from "./furnish.ts";
import { type Checkout, checkoutAt, git, gitList, gitMaybe, isAncestor } from "./git.ts";
import { keep, stageAll, visibleTree } from "./snapshot.ts";

export interface Worktree {
  /** The root of the checkout that it was made from. */
  root: string;
  path: string;
  /** The folder in it that matches the one it was made from. */
  cwd: string;
  branch: string;
  /** The commit that work in it starts from. */
  base: string;
  /** Ignored files that were there before the work. */
  ignored: string[];
  /** What the user had when it was made. Absent when it was there already. */
  from?: { head: string; tree: string };
}

export interface WorktreeOptions {
  /** Any text. Its letters and digits start the names of the folder and the branch. */
  name: string;
  /** The same name and key in the same repository open the same worktree. */
  key?: string;
  /** Start from this commit, not from what the user sees. */
  commit?: string;
  setup?: string[];
  signal?: AbortSignal;
}

/** Where work was left. */
export interface Kept {
  path: string;
  branch: string;
  /** A diffstat, or why the worktree was kept without one. */
  summary: string;
  apply?: string;
}

export class Worktrees {
  #queue: Promise<unknown> = Promise.resolve();

  /** Undefined outside git and before the first commit. */
  async open(cwd: string, { name, key, commit, setup, signal }: WorktreeOptions): Promise<Worktree | undefined> {
    const checkout = await checkoutAt(cwd);
    if (!checkout) return undefined;
    const { root, head } = checkout;
    const slug = [...(name.slice(0, 30).match(/[A-Za-z0-9]+/g) ?? []), digest([root, name, key], 8)].join("-");
    const path = join(root, WORKTREES, slug);
    const place = { root, path, cwd: resolve(path, checkout.prefix), branch: `subagent/${slug}` };
    if (existsSync(join(path, ".git")))
      return { ...place, ...JSON.parse(await readFile(await recordOf(path), "utf8")) };

    await mkdir(join(root, WORKTREES), { recursive: true });
    await this.#inTurn(() => writeFile(join(root, WORKTREES, ".gitignore"), "*\n", { flag: "wx" }).catch(() => {}));
    const tree = commit ? checkout.tree : await visibleTree(checkout);
    const start =
      tree === checkout.tree ? head : await keep(root, tree, [head], "Uncommitted work of the main checkout");
    const worktree = { ...place, base: commit ?? start, ignored: [], from: { head, tree } };
    await this.#inTurn(() => register(worktree));
    try {
      return await furnish(checkout, worktree, setup, signal);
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
  async close(worktree: Worktree): Promise<Kept | undefined> {
    const { root, path, branch, base } = worktree;
    try {
      const [status, ignored, tips] = await Promise.all([changes(path), listIgnored(path), tipsOf(worktree)]);
      const strays = ignored.filter((file) => !worktree.ignored.includes(file));
      if (!status && strays.length === 0 && tips.every((tip) => tip === base)) {
        const refusal = await this.remove(worktree);
        return refusal ? { path, branch, summary: `Unchanged, but not removed: ${refusal}` } : undefined;
      }
      const tip = await saveWork(worktree, tips, status !== "");
      const [stat, left] = await Promise.all([
        git(path, ["-c", "core.quotePath=false", "diff-tree", "-r", "--stat=100,70,30", base, tip]),
        changes(path, "--untracked-files=no"),
      ]);
      const unsaved = [...strays, ...left.split("\n").flatMap((line) => /^.M (.*)/.exec(line)?.[1] ?? [])];
      const only = unsaved.length > 0 ? `Only in the worktree: ${unsaved.slice(0, 10).join(", ")}` : "";
      const inRoot = `git -C ${shellWord(root)}`;
      const apply = `${inRoot} diff-tree -p --binary ${base.slice(0, 12)} ${branch} | ${inRoot} apply`;
      const summary = [stat, only].filter(Boolean).join("\n") || "Its commits change no file.";
      return { path, branch, summary, apply: stat ? apply : undefined };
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

  /** Git reads every worktree's record while it adds or removes one, and dies on a record that is half written. */
  #inTurn<T>(task: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(task);
    this.#queue = result.catch(() => {});
    return result;
  }
}

/** Uncommitted changes, whatever the user's configuration hides. */
export function changes(path: string, untracked = "--untracked-files=normal"): Promise<string> {
  return git(path, ["-c", "core.quotePath=false", "status", "--porcelain", untracked, "--ignore-submodules=none"]);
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

async function furnish(checkout: Checkout, worktree: Worktree, setup?: string[], signal?: AbortSignal) {
  const { path, cwd } = worktree;
  await git(path, ["-c", "checkout.workers=0", "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]);
  await mkdir(cwd, { recursive: true });
  await Promise.all([copyPiConfig(checkout, path), addSubmodules(checkout.root, path)]);
  if (setup) await runSetup(setup, cwd, signal);
  else await linkPackages(checkout, path);
  const record = { base: worktree.base, ignored: await listIgnored(path) };
  await writeFile(await recordOf(path), JSON.stringify(record));
  return { ...worktree, ...record, cwd: await realpath(cwd) };
}

async function runSetup([command = "", ...args]: string[], cwd: string, cancelSignal?: AbortSignal): Promise<void> {
  const options = { cwd, cancelSignal, stdin: "ignore", all: true, killDescendants: true, reject: false } as const;
  const subprocess = execa(command, args, options);
  const untie = tether(subprocess.pid);
  const { failed, shortMessage, all } = await subprocess;
  untie(failed);
  if (failed) throw new Error(`worktreeSetup failed. ${shortMessage}\n${all?.slice(-2000) ?? ""}`.trim());
}

/** Lives in git's own folder for the worktree, and so goes with it. */
async function recordOf(path: string): Promise<string> {
  const gitDir = (await readFile(join(path, ".git"), "utf8")).replace(/^gitdir: /, "").trimEnd();
  return resolve(path, gitDir, "subagent.json");
}

async function listIgnored(path: string): Promise<string[]> {
  const files = await gitList(path, [...LIST_IGNORED, "--directory"]);
  return files.filter((file) => !`${WORKTREES}/`.startsWith(file) && !file.startsWith(`${WORKTREES}/`));
}

/** HEAD, then the branch unless the child deleted it. They differ when the child left its branch. */
async function tipsOf({ path, branch }: Worktree): Promise<string[]> {
  const head = git(path, ["rev-parse", "HEAD"]);
  const tips = await Promise.all([head, gitMaybe(path, ["rev-parse", "--verify", `refs/heads/${branch}`])]);
  return tips.flatMap((tip) => tip ?? []);
}

async function saveWork({ path, branch }: Worktree, [head = "", left = head]: string[], dirty: boolean) {
  const parents = (await isAncestor(path, left, head)) ? [head] : [head, left];
  const tree = dirty ? await stageAll(path) : `${head}^{tree}`;
  const tip = dirty || parents.length > 1 ? await keep(path, tree, parents, "Work that the subagent left") : head;
  await git(path, ["update-ref", `refs/heads/${branch}`, tip]);
  return tip;
}
