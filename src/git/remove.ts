import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { entriesOf } from "../files.ts";
import { createTrashEntry, deleteFolder, move } from "../trash.ts";
import { git } from "./git.ts";
import type { SavedWork } from "./save.ts";
import { checkedOutSubmodules, detachSubmodule } from "./submodules.ts";
import { isUnnameable } from "./unsaved.ts";
import { IN_PROJECT_FOLDER, isIntact, type Worktree } from "./worktree.ts";

/** Searching for deltas takes longer than all the rest of a large `apply`, and the trash need not be small. */
const NO_DELTAS = { config: ["pack.window=0"] };

/** Removes a worktree and its branch. Commits that the user's HEAD lacks and unsaved files go to the trash first. */
export async function removeWorktree(agentDir: string, worktree: Worktree, work: SavedWork) {
  const { root, path, branch, gitDir } = worktree;
  if (existsSync(join(gitDir, "locked"))) throw new Error(`It is locked; run: git worktree unlock ${path}`);
  const nested = join(path, IN_PROJECT_FOLDER);
  if (entriesOf(nested).some((entry) => basename(entry) !== ".gitignore")) {
    throw new Error(`It holds other worktrees, in ${nested}; apply or discard those first.`);
  }
  const submodules = isIntact(worktree) ? await checkedOutSubmodules(path) : [];
  const forgetSubmodules = await Promise.all(submodules.map(detachSubmodule));
  const trashed = await trashWork(agentDir, worktree, work);
  // Git never gets to delete the folder, since Git for Windows deletes through the links in it.
  await deleteFolder(agentDir, path);
  for (const forget of forgetSubmodules) await forget();
  await git(root, ["worktree", "remove", path]);
  await git(root, ["update-ref", "-d", `refs/heads/${branch}`, work.tip]);
  return trashed;
}

async function trashWork(agentDir: string, worktree: Worktree, { start, tip, unsaved }: SavedWork) {
  const { root, path, branch } = worktree;
  // Git cannot say which files in the remains of a worktree are work, so all of them count.
  const entries = isIntact(worktree) || !existsSync(path) ? unsaved : await readdir(path);
  const hasCommits = tip !== start && (await git(root, ["rev-list", "--max-count=1", tip, "^HEAD", "--"])) !== "";
  if (!hasCommits && entries.length === 0) return undefined;
  const folder = await createTrashEntry(agentDir, basename(path));
  const bundle = hasCommits ? join(folder, "commits.bundle") : undefined;
  if (bundle) await git(root, ["bundle", "create", "--quiet", bundle, `refs/heads/${branch}`, "^HEAD"], NO_DELTAS);
  // A file that cannot be named goes along with the whole folder.
  const moved = entries.some(isUnnameable) ? [""] : entries;
  for (const entry of moved) await move(join(path, entry), join(folder, "files", entry));
  return { folder, files: entries, bundle };
}
