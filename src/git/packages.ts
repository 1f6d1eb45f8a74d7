import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, symlink } from "node:fs/promises";
import { dirname, isAbsolute, join, relative } from "node:path";
import { gitList, gitMaybe } from "./git.ts";

/**
 * Lets the worktree at `path` use the user's installed Node packages. It lies inside the repository, so Node finds
 * the root's `node_modules` by itself; those of packages below the root are linked. Links to the repository's own
 * packages are pointed at the worktree's copies, or its tests would run the user's code instead of its own.
 */
export async function linkPackages(root: string, path: string): Promise<void> {
  const link = async (dir: string, all: boolean): Promise<void> => {
    // Entry by entry, since `node_modules/` in .gitignore would not match one link for the whole.
    for (const entry of await readdir(join(root, dir), { withFileTypes: true })) {
      const name = join(dir, entry.name);
      if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) await link(name, all);
      else if (!entry.name.startsWith(".")) {
        const source = entry.isSymbolicLink()
          ? relative(root, await realpath(join(root, name)).catch(() => "/"))
          : name;
        const isOwn = !isAbsolute(source) && !/^\.\.|(^|[\\/])node_modules[\\/]/.test(source);
        if (!isOwn && !all) continue;
        await mkdir(join(path, dir), { recursive: true });
        await symlink(isOwn ? join(path, source) : join(root, name), join(path, name), "junction");
      }
    }
  };
  for (const manifest of await gitList(path, ["ls-files", "-z", "--", ":(glob)**/package.json"])) {
    const modules = join(dirname(manifest), "node_modules");
    if (!existsSync(join(root, modules)) || existsSync(join(path, modules))) continue;
    if (await gitMaybe(root, ["check-ignore", "--", modules])) await link(modules, modules !== "node_modules");
  }
}
