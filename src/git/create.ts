import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { digest } from "../digest.ts";
import { createIgnoredFolder, moveToTrash } from "../trash.ts";
import { pin, SUBJECTS, unpinOrphans } from "./base.ts";
import { type Checkout, claimFolder, currentBranch, git, gitDirOf, gitMaybe } from "./git.ts";
import { visibleFiles } from "./snapshot.ts";
import { commitTree } from "./trees.ts";
import { branchFor, type Worktree, worktreeAt, writeRecord } from "./worktree.ts";

/** Where the worktrees of all repositories are made. */
export function worktreesFolder(agentDir: string): string {
  return resolve(agentDir, "worktrees");
}

/** Chooses a new worktree's place, and its base: `commit`, or else what the user sees. */
export async function planWorktree(agentDir: string, checkout: Checkout, slug: string, commit?: string) {
  const { root, head } = checkout;
  const userRoot = worktreeAt(root)?.userRoot ?? root;
  const project = slugOf(basename(userRoot), digest([userRoot], 8));
  const path = join(await realpath(await createIgnoredFolder(worktreesFolder(agentDir))), project, slug);
  const [{ tree, leftOut }, userBranch] = await Promise.all([
    commit ? { tree: checkout.tree, leftOut: [] } : visibleFiles(agentDir, checkout),
    currentBranch(root),
  ]);
  const visible = tree === checkout.tree ? head : await commitTree(root, tree, [head], SUBJECTS.userWork);
  const place = { root, userRoot, userBranch, path, cwd: path, branch: branchFor(path) };
  return { ...place, base: commit ?? visible, needsSetUp: true, from: { head, tree }, leftOut };
}

/** Has git make the worktree's record and branch. Its files come with the set-up. */
export async function registerWorktree(planned: Omit<Worktree, "gitDir">, tip = planned.base): Promise<Worktree> {
  const { root, path, branch, base, from } = planned;
  // An earlier worktree of this conversation was removed without its branch, which may hold work.
  const [old] = await Promise.all([
    gitMaybe(root, ["rev-parse", "--verify", "--short", `refs/heads/${branch}`]),
    unpinOrphans(root),
  ]);
  if (old) await git(root, ["branch", "--move", branch, `${branch}-${old}`]);
  // The reflog is what shows the commits that a child switched away from.
  const options = { config: ["core.logAllRefUpdates=true"] };
  await git(root, ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", branch, path, tip], options);
  const worktree = { ...planned, gitDir: gitDirOf(path) as string };
  await Promise.all([writeRecord(worktree), claimFolder(path), base !== from?.head && pin(worktree, "base", base)]);
  return worktree;
}

/** Makes room for a conversation's new worktree. The old one's branch stays, and its remains go to the trash. */
export async function forgetDamaged(agentDir: string, { root, path }: Worktree): Promise<void> {
  if (existsSync(path)) await moveToTrash(agentDir, path);
  await git(root, ["worktree", "remove", path]);
}

/** A name for a folder or a branch, from the letters and digits of `text`. */
export function slugOf(text: string, id: string): string {
  const unaccented = text.slice(0, 30).normalize("NFD").replace(/\p{M}/gu, "");
  return [...(unaccented.match(/[A-Za-z0-9]+/g) ?? []), id].join("-");
}
