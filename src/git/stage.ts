// What is uncommitted in a worktree, and how all of it gets into the index.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { isCheckout } from "../files.ts";
import { git, gitList, listInput } from "./git.ts";
import { isRepository, LIST_UNTRACKED } from "./snapshot.ts";
import { submodulePaths, updateSubmodules } from "./submodules.ts";
import { isSubmodule, nameOf, readChanges } from "./trees.ts";
import type { Worktree } from "./worktree.ts";

/** Uncommitted changes, whatever the user's configuration hides. */
export function changes(path: string, untracked: "normal" | "no" = "normal"): Promise<string> {
  return git(path, ["status", "--porcelain", `--untracked-files=${untracked}`, "--ignore-submodules=none"]);
}

/** Stages every change and returns the tree. A repository that the child made is staged as the files in it. */
export async function stageAll(worktree: Worktree): Promise<string> {
  const { path } = worktree;
  // A submodule that the child's merge or rebase left behind would be staged as a move back.
  await updateSubmodules(path, [worktree.base, "ORIG_HEAD"]);
  const committed = await committedRepositories(worktree);
  if (committed.length > 0)
    await git(path, ["update-index", "--force-remove", "-z", "--stdin"], { input: listInput(committed) });
  await openUntrackedRepositories(path);
  await git(path, ["add", "--all", "--sparse"], { config: ["core.safecrlf=false"] });
  return git(path, ["write-tree"]);
}

/** Whether a worktree without uncommitted changes has a merge to conclude, or a repository that it committed. */
export async function needsStaging(worktree: Worktree, head: string): Promise<boolean> {
  return isMerging(worktree) || (head !== worktree.base && (await committedRepositories(worktree)).length > 0);
}

/** Stages every change, and says whether there is anything to commit. */
export async function stageForCommit(worktree: Worktree): Promise<boolean> {
  const [tree, committed] = await Promise.all([stageAll(worktree), git(worktree.path, ["rev-parse", "HEAD^{tree}"])]);
  return tree !== committed || isMerging(worktree);
}

/** Repositories that the child made and added. Git records only a commit id for each, which is no use elsewhere. */
async function committedRepositories({ path, base }: Worktree): Promise<string[]> {
  const staged = await readChanges(path, ["diff-index", "--cached", "--diff-filter=AT", base]);
  const added = staged.filter(({ after }) => isSubmodule(after)).map(nameOf);
  const declared = added.length > 0 ? await submodulePaths(path) : [];
  return added.filter((folder) => !declared.includes(folder) && isCheckout(join(path, folder)));
}

/** Git looks into any folder of which the index has a file. `add` then drops that entry, as no such file exists. */
async function openUntrackedRepositories(path: string): Promise<void> {
  const folders = (await gitList(path, LIST_UNTRACKED)).filter(isRepository);
  if (folders.length === 0) return;
  const empty = await git(path, ["hash-object", "-w", "--stdin"]);
  const entries = folders.flatMap((folder) => ["--cacheinfo", "100644", empty, `${folder}.subagent-placeholder`]);
  await git(path, ["update-index", "--add", "--replace", ...entries]);
  await openUntrackedRepositories(path);
}

function isMerging({ gitDir }: Worktree): boolean {
  return existsSync(join(gitDir, "MERGE_HEAD"));
}
