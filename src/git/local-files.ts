// The files that git does not bring into a worktree, and without which it would not behave like the user's checkout.
import { existsSync } from "node:fs";
import { appendFile, cp } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import { isInside } from "../paths.ts";
import { type Checkout, gitList, gitMaybe } from "./git.ts";
import { isRepository, LIST_UNTRACKED } from "./snapshot.ts";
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
  const files = lists.flat().filter((file) => !isOurs(file) && !existsSync(join(path, file)));
  const failed: string[] = [];
  for (const file of files) {
    const options = { recursive: true, force: false, preserveTimestamps: true, verbatimSymlinks: isRepository(file) };
    await cp(join(root, file), join(path, file), options).catch((error) => {
      logError("copying a file into a worktree", error);
      failed.push(file);
    });
  }
  if (files.length > 0) await hideFromGit(path, new Set(files));
  return failed;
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
  // A pattern such as `.env` also matches files of installed packages, which are linked.
  return listed.filter((file) => !unignored.has(file) && !file.split("/").includes("node_modules"));
}

/** A worktree that starts from a commit lacks the user's untracked files, so their copies would look like work. */
async function hideFromGit(path: string, copied: Set<string>): Promise<void> {
  const visible = (await gitList(path, LIST_UNTRACKED)).filter((file) => copied.has(file));
  const ignoreFileOf = (file: string) => join(path, dirname(file), ".gitignore");
  for (const file of visible.filter((each) => !existsSync(ignoreFileOf(each)))) {
    await appendFile(ignoreFileOf(file), `/.gitignore\n/${basename(file).replace(/[\\*?[ ]/g, "\\$&")}\n`);
  }
}
