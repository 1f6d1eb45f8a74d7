// Lets a worktree use the user's installed Node packages.

import { existsSync } from "node:fs";
import { copyFile, mkdir, readdir, readFile, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, sep } from "node:path";
import { codeOf } from "../errors.ts";
import { entriesOf, isFile, isLink, realPathOf, textOf } from "../files.ts";
import { ancestorsOf, isInside, movedPath } from "../paths.ts";
import { shellWord } from "../shell.ts";
import { gitList, gitMaybe } from "./git.ts";
import type { Worktree } from "./worktree.ts";

/** Node looks for packages in the folders above a file, so one link beside the worktrees serves them all. */
export async function linkRootPackages({ userRoot, path }: Worktree): Promise<void> {
  const owner = ancestorsOf(userRoot).find((folder) => existsSync(join(folder, "node_modules")));
  if (!owner) return;
  await replaceLink(join(owner, "node_modules"), join(dirname(path), "node_modules"));
}

/** The links lead nowhere once the project has moved. */
export async function relinkPackages(worktree: Worktree): Promise<void> {
  const link = join(dirname(worktree.path), "node_modules");
  if (!isLink(link) || existsSync(link)) return;
  await Promise.all([linkRootPackages(worktree), linkPackages(worktree)]);
}

/**
 * Links the `node_modules` of packages below the root, and the root's programs and what its scripts name by path.
 * Links to the repository's own packages are pointed at the worktree's copies, or its tests would run the user's code.
 */
export async function linkPackages({ root, path }: Worktree): Promise<void> {
  const manifest = textOf(join(root, "package.json"));
  const isNamed = (name: string) => manifest.includes(`${name.replaceAll(sep, "/")}/`);
  // Entry by entry, since `node_modules/` in .gitignore would not match one link for the whole.
  const link = async (dir: string, linksAll: boolean): Promise<void> => {
    for (const entry of await readdir(join(root, dir), { withFileTypes: true })) {
      const name = join(dir, entry.name);
      if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) await link(name, linksAll || entry.name === ".bin");
      else if (!entry.name.startsWith(".") && existsSync(join(root, name)) && !existsSync(join(path, name))) {
        const source = entry.isSymbolicLink() ? await realpath(join(root, name)) : join(root, name);
        const isOwn = isOwnCode(root, source);
        if (!isOwn && !linksAll && !isNamed(name)) continue;
        await mkdir(join(path, dir), { recursive: true });
        const script = entry.isFile() && dir.endsWith(".bin") && (await portableScript(root, source));
        if (script) await writeFile(join(path, name), script, { mode: 0o755 });
        // Windows has junctions only for folders.
        else if (entry.isFile() && process.platform === "win32") await copyFile(source, join(path, name));
        else await replaceLink(isOwn ? movedPath(source, root, path) : source, join(path, name));
      }
    }
  };
  for (const modules of await packageFolders(path)) {
    if (!existsSync(join(root, modules))) continue;
    if (await gitMaybe(root, ["check-ignore", "--", modules])) await link(modules, modules !== "node_modules");
  }
}

/**
 * Removes the links to the user's packages that a package manager would meet in `folder` of the worktree at `path`. It
 * would run their build scripts in the user's folders, and installs its own copies once they are gone.
 */
export async function unlinkPackages(path: string, folder: string): Promise<void> {
  const projects = ancestorsOf(folder).filter((each) => isInside(path, each) && isFile(join(each, "package.json")));
  const hasWorkspaces = (project: string) =>
    isFile(join(project, "pnpm-workspace.yaml")) || /"workspaces"\s*:/.test(textOf(join(project, "package.json")));
  const top = projects.find(hasWorkspaces);
  const isMet = (modules: string) => (top ? isInside(top, modules) : dirname(modules) === projects[0]);
  const folders = (await packageFolders(path)).map((modules) => join(path, modules));
  const entries = folders.filter((modules) => isMet(modules) && !isLink(modules)).flatMap(entriesOf);
  const scoped = entries.filter((entry) => basename(entry).startsWith("@") && !isLink(entry)).flatMap(entriesOf);
  for (const entry of [...entries, ...scoped]) if (isLink(entry) && !isInside(path, realPathOf(entry))) await rm(entry);
}

async function packageFolders(path: string): Promise<string[]> {
  const manifests = await gitList(path, ["ls-files", "-z", "--", ":(glob)**/package.json"]);
  return manifests.map((manifest) => join(dirname(manifest), "node_modules"));
}

/** A link that is there and works stays, since another worktree's set-up may have made it. */
async function replaceLink(target: string, link: string): Promise<void> {
  if (isLink(link) && !existsSync(link)) await rm(link, { force: true });
  await symlink(target, link, "junction").catch((error) => {
    if (codeOf(error) !== "EEXIST") throw error;
  });
}

function isOwnCode(root: string, file: string): boolean {
  return isInside(root, file) && !/(^|[\\/])node_modules[\\/]/.test(relative(root, file));
}

/** The programs of pnpm, and all on Windows, are scripts that look for their code from the folder they are called in. */
async function portableScript(root: string, file: string): Promise<string | undefined> {
  const text = await readFile(file, "utf8");
  const isForWindows = /\.(cmd|ps1)$/i.test(file);
  const route =
    isForWindows || text.startsWith("#!/bin/sh") ? /"(?:\$basedir\/|%~?dp0%?\\)(\.\.[^"]+)"/.exec(text) : null;
  const code = route?.[1] && join(dirname(file), route[1].replaceAll("\\", "/"));
  if (!code || !existsSync(code)) return undefined;
  if (isOwnCode(root, await realpath(code))) return text;
  if (!isForWindows) return `#!/bin/sh\nexec ${shellWord(file)} "$@"\n`;
  // The root's packages are linked beside the worktree. A relative path needs no quoting, and fits any code page.
  const isOfRoot = dirname(dirname(dirname(file))) === root;
  return isOfRoot ? text.replace(/(?<=\$basedir|%~?dp0%?)([\\/])\.\./g, "$1..$1..$1..$1node_modules") : text;
}
