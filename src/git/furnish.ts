// What a fresh worktree lacks although the user's checkout has it.
import { existsSync } from "node:fs";
import { cp, mkdir, readdir, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { type Checkout, git, gitList, gitMaybe } from "./git.ts";

export const WORKTREES = `${CONFIG_DIR_NAME}/worktrees`;
export const LIST_IGNORED = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard"];

/** Many projects ignore `.pi`, and their permission gates with it. */
export async function copyPiConfig({ root, prefix }: Checkout, path: string): Promise<void> {
  const config = join(root, prefix, CONFIG_DIR_NAME);
  const names = (await readdir(config).catch(() => [])).filter((name) => name !== "worktrees");
  if (names.length === 0) return;
  const paths = names.map((name) => `:(literal)${prefix}${CONFIG_DIR_NAME}/${name}`);
  for (const file of await gitList(root, [...LIST_IGNORED, "--", ...paths])) {
    await cp(join(root, file), join(path, file), { recursive: true, force: false });
  }
}

/**
 * Node finds the root's `node_modules` by itself, since the worktree lies inside the repository. Those of a
 * package below the root are linked entry by entry: `node_modules/` in .gitignore would not match one link.
 */
export async function linkPackages({ root, prefix }: Checkout, path: string): Promise<void> {
  for (let dir = join(prefix, "."); dir !== "."; dir = dirname(dir)) {
    const modules = join(dir, "node_modules");
    if (!existsSync(join(root, modules)) || existsSync(join(path, modules))) continue;
    if (!(await gitMaybe(root, ["check-ignore", "--", modules]))) continue;
    await mkdir(join(path, modules), { recursive: true });
    for (const name of await readdir(join(root, modules))) {
      await symlink(join(root, modules, name), join(path, modules, name), "junction");
    }
  }
}

/** Each submodule that the user has becomes a worktree of their copy: no network, and its commits stay theirs. */
export async function addSubmodules(root: string, path: string): Promise<void> {
  for (const { name, commit } of await submodules(path)) {
    if (!existsSync(join(root, name, ".git"))) continue;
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
