import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { isCheckout } from "../files.ts";
import { isInside } from "../paths.ts";
import { git, gitMaybe } from "./git.ts";
import { gitDirOf } from "./worktree.ts";

/** Each submodule that the user has becomes a worktree of their copy: no network, and its commits stay theirs. */
export async function addSubmodules(root: string, path: string): Promise<void> {
  for (const name of await submodulePaths(path)) {
    const [source, folder] = [join(root, name), join(path, name)];
    if (!isCheckout(source) || isCheckout(folder)) continue;
    const commit = await gitMaybe(path, ["rev-parse", "--verify", `HEAD:${name}`]);
    if (!commit) continue;
    await git(source, ["worktree", "add", "--quiet", "--force", "--detach", folder, commit]);
    await addSubmodules(source, folder);
  }
}

/** The folders of the submodules that are checked out below `path`, at any depth. */
export async function checkedOutSubmodules(path: string): Promise<string[]> {
  const folders = (await submodulePaths(path)).map((name) => join(path, name));
  const present = folders.filter(isCheckout);
  return [...present, ...(await Promise.all(present.map(checkedOutSubmodules))).flat()];
}

/** Readies a submodule for the deletion of its folder. Returns the step that makes its repository forget it. */
export async function detachSubmodule(folder: string): Promise<() => Promise<unknown>> {
  const gitDir = gitDirOf(folder);
  if (!gitDir || !existsSync(join(gitDir, "commondir"))) return async () => {};
  // A commit that only this checkout knows would be lost with it.
  if (!(await git(folder, ["for-each-ref", "--count=1", "--contains", "HEAD"]))) {
    await git(folder, ["branch", `subagent/${await git(folder, ["rev-parse", "--short", "HEAD"])}`]);
  }
  const repository = resolve(gitDir, "../..");
  return () => git(repository, ["worktree", "remove", folder], { env: { GIT_DIR: repository } });
}

/** The paths that `.gitmodules` declares. */
export async function submodulePaths(path: string): Promise<string[]> {
  if (!existsSync(join(path, ".gitmodules"))) return [];
  const entries = await gitMaybe(path, ["config", "-z", "--file", ".gitmodules", "--get-regexp", "\\.path$"]);
  const paths = (entries ?? "").split("\0").flatMap((entry) => entry.split("\n")[1] ?? []);
  return paths.filter((name) => isInside(path, resolve(path, name, "..")));
}
