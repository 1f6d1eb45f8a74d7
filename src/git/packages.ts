// Lets a worktree use the user's installed Node packages.
import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, symlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { codeOf } from "../errors.ts";
import { isInside } from "../files.ts";
import { gitList, gitMaybe } from "./git.ts";
import type { Worktree } from "./worktree.ts";

/** Node looks for packages in the folders above a file, so one link beside the worktrees serves them all. */
export async function linkRootPackages({ userRoot, path }: Worktree): Promise<void> {
  let owner = userRoot;
  while (!existsSync(join(owner, "node_modules"))) {
    if (owner === dirname(owner)) return;
    owner = dirname(owner);
  }
  await symlink(join(owner, "node_modules"), join(dirname(path), "node_modules"), "junction").catch((error) => {
    if (codeOf(error) !== "EEXIST") throw error;
  });
}

/**
 * Links the `node_modules` of packages below the root, and the root's programs, which hooks and scripts call by path.
 * Links to the repository's own packages are pointed at the worktree's copies, or its tests would run the user's code.
 */
export async function linkPackages({ root, path }: Worktree): Promise<void> {
  // Entry by entry, since `node_modules/` in .gitignore would not match one link for the whole.
  const link = async (dir: string, linksAll: boolean): Promise<void> => {
    for (const entry of await readdir(join(root, dir), { withFileTypes: true })) {
      const name = join(dir, entry.name);
      if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) await link(name, linksAll || entry.name === ".bin");
      else if (!entry.name.startsWith(".") && existsSync(join(root, name))) {
        const source = entry.isSymbolicLink() ? await realpath(join(root, name)) : join(root, name);
        const isOwn = isInside(root, source) && !/(^|[\\/])node_modules[\\/]/.test(relative(root, source));
        if (!isOwn && !linksAll) continue;
        await mkdir(join(path, dir), { recursive: true });
        await symlink(isOwn ? join(path, relative(root, source)) : source, join(path, name), "junction");
      }
    }
  };
  for (const manifest of await gitList(path, ["ls-files", "-z", "--", ":(glob)**/package.json"])) {
    const modules = join(dirname(manifest), "node_modules");
    if (!existsSync(join(root, modules)) || existsSync(join(path, modules))) continue;
    // The programs of pnpm are scripts that look for their packages beside themselves.
    const linksAll = modules !== "node_modules" || existsSync(join(root, modules, ".pnpm"));
    if (await gitMaybe(root, ["check-ignore", "--", modules])) await link(modules, linksAll);
  }
}
