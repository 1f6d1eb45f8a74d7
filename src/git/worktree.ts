// One worktree: what is known of it, and what has been done in it.
import { readFile, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { shellWord } from "../shell.ts";
import { git, gitList, gitMaybe, isAncestor } from "./git.ts";
import { commitUnchecked, stageAll } from "./snapshot.ts";

export const WORKTREES = `${CONFIG_DIR_NAME}/worktrees`;
export const LIST_IGNORED = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard"];

/** What a continued conversation needs to know. It lives in git's own folder for the worktree, and goes with it. */
interface WorktreeRecord {
  /** The commit that work in it starts from. */
  base: string;
  /** Ignored files that were there before the work. */
  ignored: string[];
  /** The tip that the last result reported. */
  reported?: string;
}

export interface Worktree extends WorktreeRecord {
  /** The root of the checkout that it was made from. */
  root: string;
  path: string;
  /** The folder in it that matches the one it was made from. */
  cwd: string;
  branch: string;
  /** What the user had when it was made. Absent when it was there already. */
  from?: { head: string; tree: string };
}

/** Where work was left. */
export interface WorktreeResult {
  path: string;
  branch: string;
  /** A diffstat, or why the worktree was kept without one. */
  summary: string;
  /** A shell command that applies all of the work. */
  apply?: string;
  /** One that applies what is new since the last result. */
  applyNew?: string;
}

export async function gitDirOf(path: string): Promise<string> {
  return resolve(path, (await readFile(resolve(path, ".git"), "utf8")).replace(/^gitdir: /, "").trimEnd());
}

/** Undefined until the worktree has been made ready. */
export async function readRecord(path: string): Promise<WorktreeRecord | undefined> {
  return readFile(resolve(await gitDirOf(path), "subagent.json"), "utf8").then(JSON.parse, () => undefined);
}

export async function writeRecord({ path, base, ignored, reported }: Worktree): Promise<void> {
  await writeFile(resolve(await gitDirOf(path), "subagent.json"), JSON.stringify({ base, ignored, reported }));
}

/** Uncommitted changes, whatever the user's configuration hides. */
export function changes(path: string, untracked = "--untracked-files=normal"): Promise<string> {
  return git(path, ["-c", "core.quotePath=false", "status", "--porcelain", untracked, "--ignore-submodules=none"]);
}

/** Ignored folders count as one entry each, but for Pi's own: there the copied files and a child's lie together. */
export async function listIgnored(path: string): Promise<string[]> {
  const entries = await gitList(path, [...LIST_IGNORED, "--directory"]);
  const config = entries.filter((entry) => entry.split("/").includes(CONFIG_DIR_NAME));
  if (config.length === 0) return entries;
  const files = await gitList(path, [...LIST_IGNORED, "--", `:(glob)**/${CONFIG_DIR_NAME}/**`]);
  return [
    ...entries.filter((entry) => !config.includes(entry)),
    ...files.filter((file) => file !== `${WORKTREES}/.gitignore`),
  ];
}

/** The ignored files that were made during the work. Git would remove them with the worktree, without a word. */
export async function newIgnoredFiles({ path, ignored }: Worktree): Promise<string[]> {
  const before = new Set(ignored);
  return (await listIgnored(path)).filter((file) => !before.has(file));
}

/** Puts all the work on the worktree's branch and says where it is. Undefined when there is none. */
export async function saveWork(worktree: Worktree): Promise<WorktreeResult | undefined> {
  const { root, path, branch, base, reported } = worktree;
  const [status, ignoredFiles, head, onBranch] = await Promise.all([
    changes(path),
    newIgnoredFiles(worktree),
    git(path, ["rev-parse", "HEAD"]),
    gitMaybe(path, ["rev-parse", "--verify", `refs/heads/${branch}`]),
  ]);
  const left = onBranch ?? head;
  if (!status && ignoredFiles.length === 0 && head === base && left === base) return undefined;

  // The two differ when the child left its branch.
  const parents = (await isAncestor(path, left, head)) ? [head] : [head, left];
  const tree = status ? await stageAll(path) : `${head}^{tree}`;
  const tip =
    status || parents.length > 1 ? await commitUnchecked(path, tree, parents, "Work that the subagent left") : head;
  await git(path, ["update-ref", `refs/heads/${branch}`, tip]);
  const [stat, still] = await Promise.all([
    git(path, ["-c", "core.quotePath=false", "diff-tree", "-r", "--stat=100,70,30", base, tip]),
    changes(path, "--untracked-files=no"),
    writeRecord({ ...worktree, reported: tip }),
  ]);

  const unsaved = [...ignoredFiles, ...still.split("\n").flatMap((line) => /^.M (.*)/.exec(line)?.[1] ?? [])];
  const only = unsaved.length > 0 ? `Only in the worktree: ${unsaved.slice(0, 10).join(", ")}` : "";
  const inRoot = `git -C ${shellWord(root)}`;
  const applyFrom = (start: string) =>
    `${inRoot} diff-tree -p --binary ${start.slice(0, 12)} ${branch} | ${inRoot} apply`;
  return {
    path,
    branch,
    summary: [stat, only].filter(Boolean).join("\n") || "Its commits change no file.",
    apply: stat ? applyFrom(base) : undefined,
    applyNew: reported && reported !== base && reported !== tip ? applyFrom(reported) : undefined,
  };
}
