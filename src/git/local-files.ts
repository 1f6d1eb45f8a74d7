// The files that git does not bring into a worktree, and without which it would not behave like the user's checkout.

import { existsSync } from "node:fs";
import { appendFile, cp, mkdir, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { isFolder, isLink, realPathOf, textOf } from "../files.ts";
import { logError } from "../log.ts";
import { ancestorsOf, expandHome, isInside } from "../paths.ts";
import { type Checkout, excludeFileOf, gitList, gitMaybe } from "./git.ts";
import { LIST_UNTRACKED } from "./snapshot.ts";
import { IN_PROJECT_FOLDER } from "./worktree.ts";

const INCLUDE_FILE = ".worktreeinclude";
const LIST_OTHERS = ["ls-files", "-z", "--others"];

/** Copies Pi's project folder with its permission gates, git hooks and what `.worktreeinclude` lists. Returns failures. */
export async function copyLocalFiles(checkout: Checkout, path: string): Promise<string[]> {
  const { root } = checkout;
  const lists = await Promise.all([configFiles(checkout), includedFiles(root)]);
  // Pi's agent folder, with its keys and all worktrees, may itself lie in the project's `.pi`.
  const agentDir = resolve(path, "../../..");
  const isOurs = (file: string) =>
    file.includes(`${IN_PROJECT_FOLDER}/`) || (isInside(root, agentDir) && isInside(agentDir, join(root, file)));
  const files = new Set(lists.flat());
  const [copied, failed] = [new Set<string>(), [] as string[]];
  for (const file of files) {
    if (isOurs(file) || existsSync(join(path, file))) continue;
    try {
      const target = await copy(root, file, path);
      if (target) files.add(target);
      copied.add(file);
    } catch (error) {
      logError("copying a file into a worktree", error);
      failed.push(file);
    }
  }
  if (copied.size > 0) await hideFromGit(path, copied);
  return failed;
}

/** A link into the checkout must lead into the worktree. Its target is returned, since that has to be there too. */
async function copy(root: string, file: string, path: string): Promise<string | undefined> {
  const [source, destination] = [join(root, file), join(path, file)];
  const target = realPathOf(source);
  const isLinkInside = isLink(source) && target !== source && isInside(root, target);
  if (!isLinkInside) {
    const verbatimSymlinks = isFolder(source) && !isLink(source);
    await cp(source, destination, { recursive: true, force: false, preserveTimestamps: true, verbatimSymlinks });
    return undefined;
  }
  await mkdir(dirname(destination), { recursive: true });
  await symlink(relative(dirname(source), target), destination, isFolder(target) ? "junction" : "file");
  return relative(root, target).replaceAll(sep, "/");
}

async function configFiles({ root, prefix }: Checkout): Promise<string[]> {
  const hooks = await gitMaybe(root, ["config", "--type=path", "core.hooksPath"]);
  const folders = [join(prefix, CONFIG_DIR_NAME), ...(hooks ? [hooks] : [])]
    .map((folder) => resolve(root, folder))
    .filter((folder) => folder !== root && isInside(root, folder) && existsSync(folder));
  if (folders.length === 0) return [];
  return gitList(root, [...LIST_OTHERS, "--", ...folders.map((folder) => `:(literal)${relative(root, folder)}`)]);
}

async function includedFiles(root: string): Promise<string[]> {
  if (!existsSync(join(root, INCLUDE_FILE))) return [];
  const [listed, unignored] = await Promise.all([
    gitList(root, [...LIST_OTHERS, "--ignored", `--exclude-from=${INCLUDE_FILE}`]),
    gitList(root, LIST_UNTRACKED).then((untracked) => new Set(untracked)),
  ]);
  // A pattern such as `.env` also matches files of installed packages, which are copied as a whole.
  return listed.filter((file) => !unignored.has(file) && !file.split("/").includes("node_modules"));
}

/** A worktree that starts from a commit lacks the user's untracked files, so their copies would look like work. */
async function hideFromGit(path: string, copied: Set<string>): Promise<void> {
  const isCopy = (file: string) => ancestorsOf(file).some((each) => copied.has(each));
  const visible = (await gitList(path, LIST_UNTRACKED)).filter(isCopy);
  if (visible.length === 0) return;
  const patternFor = (file: string) => `\n/${file.replace(/[\\*?[ ]/g, "\\$&")}\n`;
  const standard = join(process.env.XDG_CONFIG_HOME || expandHome("~/.config"), "git", "ignore");
  const users = (await gitMaybe(path, ["config", "--type=path", "core.excludesFile"])) ?? standard;
  await writeFile(excludeFileOf(path), textOf(users) + visible.map(patternFor).join(""));
  // A .gitignore outranks that file, and may take itself back in.
  for (const file of visible.filter((each) => basename(each) === ".gitignore")) {
    await appendFile(join(path, file), patternFor(".gitignore"));
  }
}
