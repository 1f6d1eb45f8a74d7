import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { textOf } from "../files.ts";
import { tooOld } from "../host.ts";
import { signalGroup } from "../processes.ts";
import { UNTETHERED_GIT } from "../tether.ts";
import { onAbort, oneAtATime } from "../waiting.ts";

/** Git obeys these over the working directory. They are set when Pi itself runs from a git hook. */
export const NO_REDIRECTS = {
  GIT_DIR: undefined,
  GIT_COMMON_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
};
/** With these, an LFS object that cannot be fetched is checked out as its pointer, and without a long wait. */
export const WITHOUT_LFS_ERRORS = ["lfs.skipdownloaderrors=true", "lfs.transfer.maxretries=1"];
const OLDEST_GIT = "2.34";
const UNATTENDED = { GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0", GIT_EDITOR: "true" };

/** Starting a process holds up the thread for some milliseconds, so each start gets its own turn of the event loop. */
const spawnInTurn = oneAtATime();

export interface GitOptions {
  env?: NodeJS.ProcessEnv;
  /** Entries such as `user.name=Me`, for this command alone. */
  config?: string[];
  /** Ends git and the hook that it is running. */
  signal?: AbortSignal;
  /** What git reads from stdin. Long lists go here, since a command line is limited. */
  input?: string | Buffer;
  /** More input, which is sent only once the output has `after`. Should Pi die first, git never gets it. No output is returned. */
  reply?: { after: string; input: string };
  /** Makes each character of the input and the output one byte, since names and contents need not be UTF-8. */
  raw?: boolean;
}

/** A checkout, and the agent folder in which temporary files and the trash are kept for it. */
export interface Repository {
  root: string;
  agentDir: string;
}

interface GitExit {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs git at the root of a checkout and returns its output, or throws what it said. */
export async function git(root: string, args: string[], options?: GitOptions): Promise<string> {
  const exit = await runGit(root, args, options);
  if (exit.code !== 0) throw gitError(args, exit);
  return exit.stdout;
}

/** For questions to which git says no by failing. */
export async function gitMaybe(root: string, args: string[]): Promise<string | undefined> {
  const { code, stdout } = await runGit(root, args);
  return code === 0 ? stdout : undefined;
}

/** The records of a command that was given `-z`. */
export async function gitList(root: string, args: string[], options?: GitOptions): Promise<string[]> {
  return (await git(root, args, options)).split("\0").filter(Boolean);
}

/** The input of a command that was given `-z`. */
export function listInput(records: string[]): string {
  return records.map((record) => `${record}\0`).join("");
}

/**
 * Only `signal` interrupts git, and Pi's death does not: a checkout or merge that is cut short leaves a tree that is
 * neither the old one nor the new. Commands that change files need `--quiet` for that, since a write to a dead Pi's
 * pipe would kill them. Git never looks above `root`, where it could find another repository.
 */
export async function runGit(root: string, args: string[], options: GitOptions = {}): Promise<GitExit> {
  const { env, config = [], signal, input, reply, raw } = options;
  const encoding = raw ? "latin1" : "utf8";
  await spawnInTurn(nextTurn);
  signal?.throwIfAborted();
  const configArgs = [UNTETHERED_GIT, "core.quotePath=false", ...config].flatMap((entry) => ["-c", entry]);
  const place = { GIT_CEILING_DIRECTORIES: dirname(root), ...excludeEnvironment(root) };
  const child = spawn("git", ["-C", root, ...configArgs, ...args], {
    env: { ...process.env, ...NO_REDIRECTS, ...UNATTENDED, ...place, ...env },
    detached: process.platform !== "win32",
    windowsHide: true,
  });
  // If git stops reading, its exit code says why.
  child.stdin.on("error", () => {}).write(input ?? "", encoding);
  if (!reply) child.stdin.end();
  let stdout = "";
  child.stdout.setEncoding(encoding).on("data", (text) => {
    stdout += text;
    if (reply && child.stdin.writable && stdout.includes(reply.after)) child.stdin.end(reply.input);
  });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    stderr = (stderr + text).slice(-100_000);
  });
  const ended = Promise.all([once(child, "exit"), once(child.stdout, "end")]);
  const [[code]] = await ended.finally(onAbort(signal, () => signalGroup(child.pid, "SIGTERM")));
  // A hook's background job holds stderr open, so only what git wrote before its exit is awaited.
  await nextTurn();
  (child.stderr as unknown as { unref?(): void }).unref?.();
  if (reply) stdout = "";
  return { code, stdout: raw ? stdout : stdout.replace(/\n$/, ""), stderr };
}

export function gitError([command]: string[], { code, stdout, stderr }: GitExit): Error {
  const said = `${stderr}\n${stdout}`.trim().slice(-2000) || `exit code ${code}`;
  return new Error(`git ${command} failed: ${said}`);
}

/** Throws when git is too old, which would otherwise show only after the work is done. */
export async function checkGitVersion(cwd: string): Promise<void> {
  const version = (await git(cwd, ["version"])).replace("git version ", "");
  const problem = tooOld("git", version, OLDEST_GIT);
  if (problem) throw new Error(problem);
}

export async function isAncestor(root: string, older: string, newer: string): Promise<boolean> {
  return older === newer || (await gitMaybe(root, ["merge-base", "--is-ancestor", older, newer])) !== undefined;
}

export async function currentBranch(root: string): Promise<string | undefined> {
  return (await gitMaybe(root, ["symbolic-ref", "--quiet", "HEAD"]))?.replace(/^refs\/heads\//, "");
}

export function headOf(root: string): Promise<string> {
  return git(root, ["rev-parse", "HEAD"]);
}

export function tipOf(root: string, branch: string): Promise<string> {
  return git(root, ["rev-parse", "--verify", `refs/heads/${branch}`]);
}

export interface Checkout {
  root: string;
  /** The folder asked about, relative to the root. */
  prefix: string;
  gitDir: string;
  /** The git folder that all worktrees of the repository share. */
  commonDir: string;
  head: string;
  tree: string;
}

/**
 * Undefined outside git and before the first commit. Any other failure throws, so isolation is never lost quietly.
 * The search for a repository does not go up into `ceiling`.
 */
export async function checkoutAt(cwd: string, ceiling = ""): Promise<Checkout | undefined> {
  const places = ["--show-toplevel", "--show-prefix", "--absolute-git-dir", "--git-common-dir"];
  const args = ["rev-parse", ...places, "HEAD", "HEAD^{tree}"];
  const exit = await runGit(cwd, args, { env: { LC_ALL: "C", GIT_CEILING_DIRECTORIES: ceilings(ceiling) } });
  if (/not a git repository \(or any|unknown revision/.test(exit.stderr)) return undefined;
  if (exit.code !== 0) throw gitError(args, exit);
  const [root = "", prefix = "", gitDir = "", common = "", head = "", tree = ""] = exit.stdout.split("\n");
  const commonDir = resolve(await realpath(cwd), common);
  return { root: resolve(root), prefix, gitDir: resolve(gitDir), commonDir, head, tree };
}

/** The folder that the `.git` file of a linked worktree points at. */
export function gitDirOf(path: string): string | undefined {
  const target = /^gitdir: (.*)/.exec(textOf(join(path, ".git")).trimEnd())?.[1];
  return target && resolve(path, target);
}

/** Git has no list of ignored files for one worktree alone, so commands there are given this file, if it exists. */
export function excludeFileOf(path: string): string {
  return join(gitDirOf(path) ?? join(path, ".git"), "subagent-exclude");
}

export function excludeEnvironment(path: string): Record<string, string> {
  const [file, index] = [excludeFileOf(path), Number(process.env.GIT_CONFIG_COUNT ?? 0)];
  const setting = { [`GIT_CONFIG_KEY_${index}`]: "core.excludesFile", [`GIT_CONFIG_VALUE_${index}`]: file };
  return existsSync(file) ? { ...setting, GIT_CONFIG_COUNT: String(index + 1) } : {};
}

/** A value for GIT_CEILING_DIRECTORIES that stops git's search for a repository at `folders` too. */
export function ceilings(...folders: string[]): string {
  return [...folders, process.env.GIT_CEILING_DIRECTORIES].filter(Boolean).join(delimiter);
}

/**
 * Makes git take a new linked worktree's own folder for its files. With `extensions.worktreeConfig`, the `core.worktree`
 * of a submodule and the `core.bare` of a bare repository apply to all of their worktrees.
 */
export async function claimFolder(path: string): Promise<void> {
  if ((await gitMaybe(path, ["config", "--bool", "extensions.worktreeConfig"])) !== "true") return;
  await git(path, ["config", "--worktree", "core.bare", "false"]);
  await git(path, ["config", "--worktree", "core.worktree", path]);
}
