import { existsSync } from "node:fs";
import { readdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { entriesOf } from "../files.ts";
import type { Disposal } from "../library.d.ts";
import { createTrashEntry, deleteFolder, move } from "../trash.ts";
import { unpinCommands } from "./base.ts";
import { git } from "./git.ts";
import { removableBranches } from "./own-branches.ts";
import type { SavedWork } from "./save.ts";
import { checkedOutSubmodules, detachSubmodule } from "./submodules.ts";
import { isUnnameable } from "./unsaved.ts";
import { besideOf, IN_PROJECT_FOLDER, isIntact, type Worktree } from "./worktree.ts";

/** What a removed worktree leaves in its trash entry. */
export const TRASHED = { bundle: "commits.bundle", files: "files", removal: "worktree.json" };
/** Searching for deltas takes longer than all the rest of a large `apply`, and the trash need not be small. */
const NO_DELTAS = ["pack.window=0"];

/** What is needed to bring a removed worktree back. */
export interface Removal {
  path: string;
  userRoot: string;
  start: string;
  tip: string;
  files: string[];
}

export interface RemoveOptions {
  /** The trash entry of the landing that took the work. */
  entry?: string;
  /** Whether the child's other branches go too, if they have commits that its own lacks. */
  dropsAll?: boolean;
}

/** Removes a worktree and its branches. Commits that the user's HEAD lacks and unsaved files go to the trash first. */
export async function removeWorktree(agentDir: string, worktree: Worktree, work: SavedWork, options: RemoveOptions) {
  const { root, path, branch, gitDir } = worktree;
  if (existsSync(join(gitDir, "locked"))) throw new Error(`It is locked; run: git worktree unlock ${path}`);
  const nested = join(path, IN_PROJECT_FOLDER);
  if (entriesOf(nested).some((entry) => basename(entry) !== ".gitignore")) {
    throw new Error(`It holds other worktrees, in ${nested}; apply or discard those first.`);
  }
  const submodules = isIntact(worktree) ? await checkedOutSubmodules(path) : [];
  const forgetSubmodules = await Promise.all(submodules.map(detachSubmodule));
  const removedBranches = await removableBranches(worktree, work.tip, options.dropsAll === true);
  const trashed = await trashWork(agentDir, worktree, work, removedBranches, options.entry);
  // Git never gets to delete the folder, since Git for Windows deletes through any link in it.
  await deleteFolder(agentDir, path);
  if (existsSync(besideOf(worktree))) await deleteFolder(agentDir, besideOf(worktree));
  for (const forget of forgetSubmodules) await forget();
  await git(root, ["worktree", "remove", path]);
  const input = `delete refs/heads/${branch} ${work.tip}\n${unpinCommands(worktree)}`;
  await git(root, ["update-ref", "--stdin"], { input });
  for (const name of removedBranches) await git(root, ["branch", "--delete", "--force", "--", name]);
  return { trashed, removedBranches };
}

async function trashWork(
  agentDir: string,
  worktree: Worktree,
  work: SavedWork,
  others: string[],
  entry?: string,
): Promise<Disposal["trashed"]> {
  const { root, userRoot, path, branch } = worktree;
  const { start, tip, unsaved } = work;
  // Git cannot say which files in the remains of a worktree are work, so all of them count.
  const files = isIntact(worktree) || !existsSync(path) ? unsaved : await readdir(path);
  const withWork = [...(tip === start ? [] : [branch]), ...others];
  const refs = withWork.map((name) => `refs/heads/${name}`);
  const unmerged = ["for-each-ref", "--no-merged=HEAD", "--format=%(refname:lstrip=2)", ...refs];
  const branches = refs.length > 0 ? (await git(root, unmerged)).split("\n").filter(Boolean) : [];
  const isEmpty = branches.length === 0 && files.length === 0;
  const folder = entry ?? (isEmpty ? undefined : await createTrashEntry(agentDir, basename(path)));
  if (!folder) return undefined;

  const bundle = branches.length > 0 ? join(folder, TRASHED.bundle) : undefined;
  if (bundle) await git(root, ["bundle", "create", "--quiet", bundle, ...refs, "^HEAD"], { config: NO_DELTAS });
  // A file that cannot be named goes along with the whole folder.
  const isWhole = files.some(isUnnameable);
  for (const file of isWhole ? [""] : files) await move(join(path, file), join(folder, TRASHED.files, file));
  const removal: Removal = { path, userRoot, start, tip, files: isWhole || files !== unsaved ? [] : files };
  await writeFile(join(folder, TRASHED.removal), JSON.stringify(removal));
  return isEmpty ? undefined : { folder, files, bundle, branches };
}
