// A worktree's own copy of each `node_modules`.

import { existsSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { cp, mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { entriesOf, isFile, isFolder, isLink, realPathOf } from "../../files.ts";
import { ancestorsOf, isInside, movedPath } from "../../paths.ts";
import { runProgram } from "../../programs.ts";
import { deleteFolder } from "../../trash.ts";
import { forEachInSlices } from "../../waiting.ts";
import { gitMaybe } from "../git.ts";
import { besideOf, isIntact, type Worktree } from "../worktree.ts";
import { canClone, withRoom } from "./room.ts";
import { type Survey, survey } from "./survey.ts";

/** A clone shares the contents of its files. Their names and attributes take about this share of a copy's room. */
const CLONE_SHARE = 0.1;
const MAX_SCRIPT_BYTES = 1024 * 1024;
/** Where pnpm records the folders that it installed in. It installs again before a script if they do not fit. */
const STATE_FILE = /\.(pnpm-workspace-state.*\.json|modules\.yaml)$/;

interface Copy extends Survey {
  source: string;
  destination: string;
}

/**
 * `ignored` lists what git ignores in the checkout. Folders that the worktree has already stay as they are. Returns what
 * could not be read.
 */
export async function copyNodePackages(agentDir: string, worktree: Worktree, ignored: string[], signal: AbortSignal) {
  const copies: Copy[] = [];
  for (const [source, destination] of findPackages(worktree, ignored)) {
    copies.push({ source, destination, ...(await survey(source, signal)) });
  }
  if (copies.length === 0) return [];
  // Each copy moves into the worktree when it is whole.
  const drafts = join(besideOf(worktree), "drafts");
  await deleteFolder(agentDir, drafts);
  await mkdir(drafts, { recursive: true });
  try {
    const sample = copies.flatMap(({ source }) => [...entriesOf(source), join(source, "../package.json")]).find(isFile);
    const share = sample && (await canClone(sample, drafts)) ? CLONE_SHARE : 1;
    const bytes = copies.reduce((sum, copy) => sum + copy.bytes * share, 0);
    await withRoom(dirname(worktree.path), bytes, async () => {
      for (const [index, copy] of copies.entries()) await place(worktree, copy, join(drafts, String(index)), signal);
    });
  } finally {
    await deleteFolder(agentDir, drafts);
  }
  return copies.flatMap(({ destination, unreadable }) =>
    unreadable.map((entry) => relative(worktree.path, join(destination, entry))),
  );
}

function findPackages({ root, path }: Worktree, ignored: string[]): [source: string, destination: string][] {
  const inCheckout = ignored.filter((entry) => entry.split("/").includes("node_modules"));
  const places = new Map(inCheckout.map((entry) => [resolve(path, entry), resolve(root, entry)]));
  // Node also looks in the folders above a project.
  const nearest = ancestorsOf(root).find((folder) => isFolder(join(folder, "node_modules")));
  const hasOwn = inCheckout.some((entry) => entry.startsWith("node_modules"));
  if (nearest && !hasOwn && isFile(join(root, "package.json"))) {
    places.set(join(path, "node_modules"), join(nearest, "node_modules"));
  }
  const missing = [...places].filter(([destination, source]) => isFolder(source) && !existsSync(destination));
  return missing.map(([destination, source]) => [realPathOf(source), destination]);
}

async function place(worktree: Worktree, copy: Copy, draft: string, signal: AbortSignal): Promise<void> {
  const { source, destination } = copy;
  await copyFolder(source, draft, signal);
  await repointLinks(worktree, copy, draft);
  const stateFiles = entriesOf(draft).filter((file) => STATE_FILE.test(file));
  const texts = [...stateFiles, ...copy.programs.map((program) => join(draft, program))];
  await forEachInSlices(texts, (file) => rewritePaths(file, worktree));
  // A rule that ignores the folder may itself be uncommitted, and so be missing in a flow's worktree.
  const isIgnored = await gitMaybe(worktree.path, ["check-ignore", "--", `${relative(worktree.path, destination)}/`]);
  if (!isIgnored && !isInSubmodule(worktree, destination)) await writeFile(join(draft, ".gitignore"), "*\n");
  if (!isIntact(worktree)) throw new Error(`The worktree ${worktree.path} was removed while it got its packages.`);
  await mkdir(dirname(destination), { recursive: true });
  await rename(draft, destination);
}

function isInSubmodule({ path }: Worktree, place: string): boolean {
  return ancestorsOf(dirname(place)).find((folder) => existsSync(join(folder, ".git"))) !== path;
}

/** Node's own copy takes ten times as long as `cp`, or else blocks its thread. */
async function copyFolder(source: string, destination: string, signal: AbortSignal): Promise<void> {
  if (process.platform !== "win32") {
    const options = process.platform === "darwin" ? ["-ac"] : ["-a", ...(await cloneOptions())];
    // A development server rewrites its cache while it is copied, and a container may have left files of another user.
    return runProgram(
      "cp",
      [...options, source, destination],
      signal,
      /No such file or directory|Permission denied|failed to preserve/,
    );
  }
  const filter = (file: string) => {
    signal.throwIfAborted();
    // Windows lets few users make a link as Node's copy would, so `repointLinks` makes them all.
    return !isLink(file);
  };
  await cp(source, destination, { recursive: true, preserveTimestamps: true, filter });
}

/** GNU's `cp` clones by default only since version 9, and the others do not know the option. */
function cloneOptions(): Promise<string[]> {
  const option = "--reflink=auto";
  return runProgram("cp", [option, "--version"]).then(
    () => [option],
    () => [],
  );
}

/** Makes each link that led into the checkout lead into the worktree, and every other lead where it did. */
async function repointLinks({ root, path }: Worktree, { source, destination, links }: Copy, draft: string) {
  await forEachInSlices(links, (link) => {
    if (!isLink(join(source, link))) return;
    const text = readlinkSync(join(source, link));
    const written = resolve(source, dirname(link), text);
    const target = isInside(source, written) || isInside(root, written) ? written : realPathOf(written);
    let own = target;
    if (isInside(source, target)) own = movedPath(target, source, destination);
    else if (isInside(root, target)) own = movedPath(target, root, path);
    if (isLink(join(draft, link)) && resolve(destination, dirname(link), text) === own) return;
    rmSync(join(draft, link), { force: true });
    symlinkSync(own, join(draft, link), isFile(target) ? "file" : "junction");
  });
}

/** The programs of pnpm and its records name the checkout by its absolute path. */
function rewritePaths(file: string, { root, path }: Worktree): void {
  if (!isFile(file) || statSync(file).size > MAX_SCRIPT_BYTES) return;
  const content = readFileSync(file);
  if (content.includes(0)) return;
  const spell = (folder: string) => (file.endsWith(".json") ? JSON.stringify(folder).slice(1, -1) : folder);
  const text = content.toString();
  const escaped = spell(root).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const rewritten = text.replace(new RegExp(`(?<=["':; ])${escaped}(?=[\\\\/"'])`, "g"), () => spell(path));
  if (rewritten !== text) writeFileSync(file, rewritten);
}
