import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { digest } from "../digest.ts";
import { isCheckout } from "../files.ts";
import { isInside } from "../paths.ts";
import { git, gitDirOf, gitList, gitMaybe, headOf, WITHOUT_LFS_ERRORS } from "./git.ts";

/** The setting of a worktree's submodule that names the user's copy. */
const SOURCE_KEY = "subagent.source";

/**
 * Each submodule that the user has gets a repository that borrows the objects and the settings of theirs, so no network
 * is needed. In a linked worktree of theirs, `git submodule update` would point their own checkout at it.
 */
export async function addSubmodules(root: string, path: string): Promise<void> {
  for (const name of await submodulePaths(path)) {
    const [source, folder] = [join(root, name), join(path, name)];
    if (!isCheckout(source) || isCheckout(folder)) continue;
    const commit = await gitMaybe(path, ["rev-parse", "--verify", `HEAD:${name}`]);
    if (!commit) continue;
    const users = await git(source, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);
    const own = join(gitDirOf(path) as string, "subagent-modules", digest([name], 8));
    await rm(own, { recursive: true, force: true });
    await git(path, ["clone", "--quiet", "--mirror", "--shared", source, own], {
      config: ["clone.defaultRemoteName=origin"],
    });
    const configure = (...args: string[]) => git(path, ["config", "--file", join(own, "config"), ...args]);
    await configure("--remove-section", "remote.origin");
    await configure("core.bare", "false");
    await configure("lfs.storage", join(users, "lfs"));
    await configure("include.path", join(users, "config"));
    await configure(SOURCE_KEY, source);
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, ".git"), `gitdir: ${own}\n`);
    await git(folder, ["checkout", "--quiet", "--detach", commit], { config: WITHOUT_LFS_ERRORS });
    await addSubmodules(source, folder);
  }
}

/** Gives the user's submodules the commits that a child made in the worktree's, each line of them on a branch. */
export async function shareSubmoduleCommits(path: string): Promise<void> {
  for (const folder of await checkedOutSubmodules(path)) {
    const source = await gitMaybe(folder, ["config", "--local", SOURCE_KEY]);
    if (!source || !isCheckout(source)) continue;
    const known = (await git(source, ["rev-parse", "HEAD", "--all"])).split("\n");
    const tips = new Set((await git(folder, ["rev-parse", "HEAD", "--branches"])).split("\n"));
    for (const tip of [...tips].filter((each) => !known.includes(each))) {
      if (await gitMaybe(source, ["for-each-ref", "--count=1", "--contains", tip])) continue;
      const options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
      await git(source, ["fetch", ...options, folder, `${tip}:refs/heads/subagent/${tip.slice(0, 7)}`]);
    }
  }
}

/** Moves each submodule to the commit that the index has for it, which a rebase does not do. */
export async function updateSubmodules(path: string): Promise<void> {
  for (const name of await submodulePaths(path)) {
    const folder = join(path, name);
    const commit = isCheckout(folder) && (await gitMaybe(path, ["rev-parse", "--verify", `:0:${name}`]));
    if (!commit || commit === (await headOf(folder))) continue;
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
