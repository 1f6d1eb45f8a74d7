import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { git, gitList } from "./git.ts";

/** Each submodule that the user has becomes a worktree of their copy: no network, and its commits stay theirs. */
export async function addSubmodules(root: string, path: string): Promise<void> {
  for (const { name, commit } of await submodules(path)) {
    if (!existsSync(join(root, name, ".git")) || existsSync(join(path, name, ".git"))) continue;
    await git(join(root, name), ["worktree", "add", "--quiet", "--detach", join(path, name), commit]);
    await addSubmodules(join(root, name), join(path, name));
  }
}

/** Git refuses to remove a worktree while submodules are checked out in it. */
export async function removeSubmodules(path: string): Promise<void> {
  for (const { name } of await submodules(path)) {
    const dir = join(path, name);
    if (!existsSync(join(dir, ".git"))) continue;
    // A commit that only this checkout knows would be lost with it.
    if (!(await git(dir, ["for-each-ref", "--count=1", "--contains", "HEAD"]))) {
      await git(dir, ["branch", `subagent/${await git(dir, ["rev-parse", "--short", "HEAD"])}`]);
    }
    await removeSubmodules(dir);
    await git(dir, ["worktree", "remove", dir]);
    await mkdir(dir);
  }
}

async function submodules(path: string): Promise<{ name: string; commit: string }[]> {
  if (!existsSync(join(path, ".gitmodules"))) return [];
  return (await gitList(path, ["ls-files", "-z", "--stage"])).flatMap((record) => {
    const [, commit, name] = /^160000 (\w+) 0\t(.*)$/s.exec(record) ?? [];
    return commit && name ? { name, commit } : [];
  });
}
