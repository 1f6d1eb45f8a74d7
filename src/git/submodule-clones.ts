// A worktree's submodules. Each is a repository of its own that borrows the objects and settings of the user's copy, so
// no network is needed. In a linked worktree of that copy, `git submodule update` would point the user's checkout at it.

import { existsSync } from "node:fs";
import { cp, mkdir, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { digest } from "../digest.ts";
import { entriesOf, isCheckout } from "../files.ts";
import { git, gitDirOf, gitMaybe, runGit, WITHOUT_LFS_ERRORS } from "./git.ts";
import { submodulePaths } from "./submodules.ts";

/** The folder, in a git folder, that has the repositories of its submodules. */
const CLONES = "subagent-modules";
/** The setting of a clone that names the user's copy. */
const SOURCE_KEY = "subagent.source";

export async function addSubmodules(root: string, path: string): Promise<void> {
  for (const name of await submodulePaths(path)) {
    const [source, folder] = [join(root, name), join(path, name)];
    if (!isCheckout(source) || isCheckout(folder)) continue;
    const commit = await gitMaybe(path, ["rev-parse", "--verify", `HEAD:${name}`]);
    if (!commit) continue;
    const clone = join(gitDirOf(path) as string, CLONES, digest([name], 8));
    await cloneSubmodule(source, clone);
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, ".git"), `gitdir: ${clone}\n`);
    await git(folder, ["checkout", "--quiet", "--detach", commit], { config: WITHOUT_LFS_ERRORS });
    await addSubmodules(source, folder);
  }
}

async function cloneSubmodule(source: string, clone: string): Promise<void> {
  const users = await git(source, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);
  await rm(clone, { recursive: true, force: true });
  const config = ["clone.defaultRemoteName=origin"];
  await git(source, ["clone", "--quiet", "--mirror", "--shared", source, clone], { config });
  // Git leaves this out for a shallow repository.
  await writeFile(join(clone, "objects/info/alternates"), `${join(users, "objects")}\n`);
  if (existsSync(join(users, "info"))) await cp(join(users, "info"), join(clone, "info"), { recursive: true });
  const configure = (...args: string[]) => git(source, ["config", "--file", join(clone, "config"), ...args]);
  await configure("--remove-section", "remote.origin");
  const settings = {
    "core.bare": "false",
    "core.logAllRefUpdates": "true",
    "core.hooksPath": join(users, "hooks"),
    "lfs.storage": join(users, "lfs"),
    "include.path": join(users, "config"),
    [SOURCE_KEY]: source,
  };
  for (const [key, value] of Object.entries(settings)) await configure(key, value);
}

/**
 * Gives the user's submodules the commits that only the clones in `gitDir` have, whether or not those are still checked
 * out. Each line of them gets a branch, and the names of those are returned.
 */
export async function shareSubmoduleCommits(gitDir: string): Promise<string[]> {
  const branches: string[] = [];
  for (const clone of entriesOf(join(gitDir, CLONES))) {
    branches.push(...(await shareSubmoduleCommits(clone)));
    const source = await gitMaybe(gitDir, ["config", "--file", join(clone, "config"), SOURCE_KEY]);
    if (!source || !isCheckout(source)) continue;
    for (const tip of await newTips(clone, source)) {
      const branch = `subagent/${tip.slice(0, 7)}`;
      const options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"];
      await git(source, ["fetch", ...options, clone, `${tip}:refs/heads/${branch}`]);
      branches.push(`${branch} in ${basename(source)}`);
    }
  }
  return branches;
}

/** The latest of the commits that the clone's branches or its HEAD have been at, and that `source` lacks. */
async function newTips(clone: string, source: string): Promise<string[]> {
  const env = { GIT_DIR: clone, GIT_WORK_TREE: clone };
  const visited = await runGit(clone, ["rev-list", "--ignore-missing", "--no-walk", "--reflog", "--branches", "HEAD"], {
    env,
  });
  const known = await git(source, ["cat-file", "--batch-check"], { input: `${visited.stdout}\n` });
  const lacking = Array.from(known.matchAll(/^(\w+) missing$/gm), ([, commit = ""]) => commit);
  if (lacking.length === 0) return [];
  return (await git(clone, ["merge-base", "--independent", ...lacking], { env })).split("\n");
}
