import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { basename, join } from "node:path";
import { digest } from "../digest.ts";
import { createIgnoredFolder, moveToTrash } from "../trash.ts";
import { type Checkout, git, gitDirOf, gitMaybe } from "./git.ts";
import { commitTree, visibleFiles } from "./snapshot.ts";
import { branchFor, type Worktree, worktreeAt, writeRecord } from "./worktree.ts";

/** Chooses a new worktree's place below `folder`, and its base: `commit`, or else what the user sees. */
export async function planWorktree(checkout: Checkout, folder: string, slug: string, commit?: string) {
  const { root, head } = checkout;
  const userRoot = worktreeAt(root)?.userRoot ?? root;
  const project = slugOf(basename(userRoot), digest([userRoot], 8));
  const path = join(await realpath(await createIgnoredFolder(folder)), project, slug);
  const { tree, leftOut } = commit ? { tree: checkout.tree, leftOut: [] } : await visibleFiles(checkout);
  const visible =
    tree === checkout.tree ? head : await commitTree(root, tree, [head], "Uncommitted work of the main checkout");
  const place = { root, userRoot, path, cwd: path, branch: branchFor(path) };
  return { ...place, base: commit ?? visible, needsSetUp: true, from: { head, tree }, leftOut };
}

/** Has git make the worktree's record and branch. Its files come with the set-up. */
export async function registerWorktree(planned: Omit<Worktree, "gitDir">): Promise<Worktree> {
  const { root, path, branch, base } = planned;
  // An earlier worktree of this conversation was removed without its branch, which may hold work.
  const old = await gitMaybe(root, ["rev-parse", "--verify", "--short", `refs/heads/${branch}`]);
  if (old) await git(root, ["branch", "--move", branch, `${branch}-${old}`]);
  // The reflog is what shows the commits that a child switched away from.
  const options = { config: ["core.logAllRefUpdates=true"] };
  await git(root, ["worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", branch, path, base], options);
  const worktree = { ...planned, gitDir: gitDirOf(path) as string };
  await writeRecord(worktree);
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
