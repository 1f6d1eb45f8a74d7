import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { isCheckout } from "../files.ts";
import { isInside } from "../paths.ts";
import { git, gitDirOf, gitList, gitMaybe, headOf } from "./git.ts";

/**
 * Moves each submodule to the commit that the index has for it, which a rebase or a merge does not do. With `leftBy`, only
 * those that are still where one of these commits has them.
 */
export async function updateSubmodules(path: string, leftBy?: string[]): Promise<void> {
  for (const name of await submodulePaths(path)) {
    const folder = join(path, name);
    const commit = isCheckout(folder) && (await gitMaybe(path, ["rev-parse", "--verify", `:0:${name}`]));
    const head = commit && (await headOf(folder));
    if (!commit || commit === head) continue;
    const earlier = leftBy?.map((each) => gitMaybe(path, ["rev-parse", "--verify", "--quiet", `${each}:${name}`]));
    if (earlier && !(await Promise.all(earlier)).includes(head || undefined)) continue;
    await keepHead(folder);
    await git(folder, ["checkout", "--quiet", "--detach", commit]);
    await updateSubmodules(folder);
  }
}

/** The folders of the submodules that are checked out below `path`, at any depth. */
export async function checkedOutSubmodules(path: string): Promise<string[]> {
  const folders = (await submodulePaths(path)).map((name) => join(path, name));
  const present = folders.filter(isCheckout);
  return [...present, ...(await Promise.all(present.map(checkedOutSubmodules))).flat()];
}

/** Up to version 0.2 a submodule was a linked worktree of the user's. Returns the step that makes theirs forget it. */
export async function detachSubmodule(folder: string): Promise<() => Promise<unknown>> {
  const gitDir = gitDirOf(folder);
  if (!gitDir || !existsSync(join(gitDir, "commondir"))) return async () => {};
  await keepHead(folder);
  const repository = resolve(gitDir, "../..");
  return () => git(repository, ["worktree", "remove", folder], { env: { GIT_DIR: repository } });
}

/** Gives a branch to a commit that only this checkout knows, and that would be lost with it. */
async function keepHead(folder: string): Promise<void> {
  if (await git(folder, ["for-each-ref", "--count=1", "--contains", "HEAD"])) return;
  await git(folder, ["branch", `subagent/${await git(folder, ["rev-parse", "--short", "HEAD"])}`]);
}

/** The submodules with uncommitted changes, in a worktree in which all else is committed. */
export async function dirtySubmodules(path: string): Promise<string[]> {
  if (!existsSync(join(path, ".gitmodules"))) return [];
  const status = ["status", "--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=none"];
  return (await gitList(path, status)).map((record) => record.slice(3));
}

/** The paths that `.gitmodules` declares. */
export async function submodulePaths(path: string): Promise<string[]> {
  if (!existsSync(join(path, ".gitmodules"))) return [];
  const entries = await gitMaybe(path, ["config", "-z", "--file", ".gitmodules", "--get-regexp", "\\.path$"]);
  const paths = (entries ?? "").split("\0").flatMap((entry) => entry.split("\n")[1] ?? []);
  return paths.filter((name) => isInside(path, resolve(path, name, "..")));
}
