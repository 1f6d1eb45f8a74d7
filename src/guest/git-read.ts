// The `git_read` tool: git that writes nothing, runs no other program and reads nothing outside the repository.

import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, isAbsolute, join, normalize, resolve } from "node:path";
import { DEFAULT_MAX_BYTES, type ToolDefinition, truncateHead } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { isCheckout } from "../files.ts";
import { isInside } from "../paths.ts";
import { shellWord } from "../shell.ts";
import { GIT_COMMANDS, gitArguments } from "./git-arguments.ts";

const PARAMETERS = Type.Object({
  args: Type.Array(Type.String(), { description: 'Arguments after "git", such as ["diff", "main...HEAD", "--stat"]' }),
});

/** Settings that would run a program or read a file. Git for Windows understands /dev/null too. */
const SAFE_CONFIG = [
  "core.fsmonitor=",
  "core.hooksPath=/dev/null",
  "color.ui=false",
  "diff.orderFile=/dev/null",
  "diff.submodule=short",
  "log.diffMerges=separate",
  "log.showSignature=false",
  "mailmap.file=/dev/null",
  "status.submoduleSummary=false",
  "submodule.recurse=false",
  ...["gpg", "gpg.openpgp", "gpg.x509", "gpg.ssh"].map((section) => `${section}.program=/dev/null`),
].flatMap((setting) => ["-c", setting]);

/** An empty list of protocols stops a partial clone's fetch in a git too old for GIT_NO_LAZY_FETCH. */
const SAFE_ENV = { GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "", GIT_READ_EMPTY: "" };

/** Git's other variables could name another repository, a program or a file to trace to. */
const INHERITED = /^(?!GIT_)|^GIT_(CONFIG_|CEILING_DIRECTORIES)/i;

interface Context {
  cwd: string;
  signal?: AbortSignal;
  env?: Record<string, string>;
  /** Git is stopped once it has printed this many bytes. */
  maxBuffer?: number;
}

interface GitReadOptions {
  /** Where git runs, if not where Pi does. */
  folder?: string;
  /** Gates know shell commands, and not this tool. Resolves with the reason why they would block this one. */
  refusalOf?(command: string): Promise<string | undefined>;
}

export function createGitRead({
  folder,
  refusalOf,
}: GitReadOptions = {}): ToolDefinition<typeof PARAMETERS, undefined> {
  return {
    name: "git_read",
    label: "git",
    description: `Run a read-only git command in this repository: ${GIT_COMMANDS.join(", ")}. No shell. Output is cut at 2000 lines or 50KB.`,
    promptSnippet: "Read git status, diffs and history",
    parameters: PARAMETERS,
    annotations: { readOnlyHint: true },
    async execute(_id, { args }, signal, _onUpdate, { cwd }) {
      const checked = gitArguments(args);
      const refusal = await refusalOf?.(["git", ...args].map(shellWord).join(" "));
      if (refusal) throw new Error(refusal);
      const text = await readGit(checked, { cwd: folder ?? cwd, signal });
      return { content: [{ type: "text", text }], details: undefined };
    },
  };
}

async function readGit(args: string[], context: Context): Promise<string> {
  const [place, filters] = await Promise.all([
    git(["rev-parse", "--show-toplevel", "--show-prefix", "--git-path", "index"], context),
    git(["config", "--null", "--name-only", "--get-regexp", String.raw`^filter\.`], context),
  ]);
  const [root = "", prefix = "", index = ""] = place.output.split("\n");
  // `core.worktree` can declare any folder to be the repository's.
  if (!isCheckout(root)) throw new Error(`git_read cannot use the repository ${root}.`);
  if (args[0] === "diff" || args[0] === "blame") refuseOutsidePaths(args, root, prefix);

  // No option turns filters off. An empty value means no program, and "not required".
  const noFilters = filters.output.split("\0").flatMap((key) => (key ? `--config-env=${key}=GIT_READ_EMPTY` : []));
  if (args[0] === "grep") await refuseLinkedFolders(root, noFilters, context);
  const run = (env?: Context["env"]) =>
    git([...noFilters, ...args], { ...context, env, maxBuffer: 2 * DEFAULT_MAX_BYTES });
  return describe(await (args[0] === "diff" ? withLockedIndex(resolve(context.cwd, index), run) : run()));
}

/** Given a path outside the repository, `diff` compares plain files. `blame` follows a linked folder. */
function refuseOutsidePaths(args: string[], root: string, prefix: string): void {
  for (const [index, arg] of args.entries()) {
    const isLineRange = args[0] === "blame" && args[index - 1] === "-L";
    if (isLineRange) continue;
    const path = resolve(root, prefix, arg);
    // For git, a path that climbs out of the repository and back in is outside.
    const climbsOut = !isAbsolute(arg) && /^\.\.($|[\\/])/.test(normalize(prefix + arg));
    if (climbsOut || isLinkedOut(path, root) || !isInside(root, path)) {
      throw new Error(`"${arg}" is outside the repository; give a path in ${root}, or attach a value to its option.`);
    }
  }
}

/** `grep` follows a link that took the place of a tracked folder, though git counts the folder's files as deleted. */
async function refuseLinkedFolders(root: string, noFilters: string[], context: Context): Promise<void> {
  const listDeleted = ["diff-files", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules=all"];
  const { output } = await git([...noFilters, ...listDeleted], context);
  const file = output.split("\0").find((each) => isLinkedOut(resolve(root, each), root));
  if (file) throw new Error(`git_read cannot grep, because a link leads "${file}" outside the repository.`);
}

function isLinkedOut(path: string, root: string): boolean {
  return path !== resolve(root) && existsSync(path) && !isInside(root, realpathSync(dirname(path)));
}

/** `diff` rewrites the index unless that is locked, so it gets a locked copy. */
async function withLockedIndex<T>(index: string, run: (env?: Context["env"]) => Promise<T>): Promise<T> {
  if (!existsSync(index)) return run();
  const dir = await mkdtemp(join(tmpdir(), "pi-git-read-"));
  try {
    // The index's own time tells git which files may have changed without a new time.
    await cp(index, join(dir, "index"), { preserveTimestamps: true, dereference: true });
    await writeFile(join(dir, "index.lock"), "");
    return await run({ GIT_INDEX_FILE: join(dir, "index") });
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

interface GitResult {
  output: string;
  /** Whether git was stopped because it had printed more than can be shown. */
  isCut: boolean;
  /** Whether git exited with 1 and no message, which is how `grep` and `--exit-code` answer. */
  saidNo: boolean;
}

function git(args: string[], { cwd, signal, env, maxBuffer = Number.POSITIVE_INFINITY }: Context): Promise<GitResult> {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const options = { cwd, signal, maxBuffer, windowsHide: true };
  const environment = { ...Object.fromEntries(inherited), ...SAFE_ENV, ...env };
  return new Promise((fulfil, reject) => {
    const argv = ["--no-pager", ...SAFE_CONFIG, ...args];
    const child = execFile("git", argv, { ...options, env: environment }, (error, output, stderr) => {
      const isCut = error?.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER";
      const saidNo = error?.code === 1 && !/^(error|fatal)/m.test(stderr);
      if (error && !isCut && !saidNo) reject(new Error(truncateHead(stderr.trim()).content || error.message));
      else fulfil({ output, isCut, saidNo });
    });
    child.stdin?.destroy();
  });
}

function describe({ output, isCut, saidNo }: GitResult): string {
  const { content, truncated, firstLineExceedsLimit } = truncateHead(output);
  // A character takes up to three bytes.
  const shown = firstLineExceedsLimit ? output.slice(0, DEFAULT_MAX_BYTES / 3).toWellFormed() : content.trimEnd();
  if (truncated || isCut) return `${shown}\n\n[Output cut. Narrow it with paths, --stat or -n.]`;
  return `${shown || "(no output)"}${saidNo ? "\n[Exit code 1]" : ""}`;
}
