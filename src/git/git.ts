import { execa, type Options } from "execa";

/** Git obeys these over the working directory. They are set when Pi itself runs from a git hook. */
const NO_REDIRECTS = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

/**
 * Runs git and returns its output, or throws what it said. Git is never interrupted, not even by Pi's death:
 * a checkout or merge that is cut short leaves a tree that is neither the old one nor the new.
 * Commands that change files need `--quiet` for that, since a write to a dead Pi's pipe would kill them.
 */
export async function git(cwd: string, args: string[], env: Options["env"] = {}): Promise<string> {
  const result = await execa("git", args, {
    cwd,
    env: { ...NO_REDIRECTS, GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0", GIT_EDITOR: "true", ...env },
    stdin: "ignore",
    detached: process.platform !== "win32",
    cleanup: false,
    reject: false,
  });
  if (!result.failed) return result.stdout;
  const said = `${result.stderr ?? ""}\n${result.stdout ?? ""}`.trim() || result.shortMessage;
  throw new Error(`git ${args.find((arg) => /^[a-z-]+$/.test(arg) && arg !== "-c")} failed: ${said?.slice(0, 2000)}`);
}

/** For questions to which git says no by failing. */
export function gitMaybe(cwd: string, args: string[]): Promise<string | undefined> {
  return git(cwd, args).catch(() => undefined);
}

/** The records of a command that was given `-z`. */
export async function gitList(cwd: string, args: string[]): Promise<string[]> {
  return (await git(cwd, args)).split("\0").filter(Boolean);
}

export async function isAncestor(cwd: string, older: string, newer: string): Promise<boolean> {
  return older === newer || (await gitMaybe(cwd, ["merge-base", "--is-ancestor", older, newer])) !== undefined;
}

export interface Checkout {
  root: string;
  /** The folder asked about, relative to the root. */
  prefix: string;
  gitDir: string;
  head: string;
  tree: string;
}

/** Undefined outside git and before the first commit. Any other failure throws, so isolation is never lost quietly. */
export async function checkoutAt(cwd: string): Promise<Checkout | undefined> {
  const args = ["rev-parse", "--show-toplevel", "--show-prefix", "--absolute-git-dir", "HEAD", "HEAD^{tree}"];
  try {
    const lines = (await git(cwd, args, { LC_ALL: "C" })).split("\n");
    const [root = "", prefix = "", gitDir = "", head = "", tree = ""] = lines;
    return { root, prefix, gitDir, head, tree };
  } catch (error) {
    if (/not a git repository \(or any|unknown revision/.test(String(error))) return undefined;
    throw error;
  }
}
