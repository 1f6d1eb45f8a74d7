// Worktrees as the library hands them out, in a sandbox's environment and with a shell in place of a child.
import { execFileSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { worktreeEnvironment } from "../../src/git/environment.ts";
import { Worktrees } from "../../src/git/worktrees.ts";
import { test as base } from "../support/test.ts";

export const COMMIT = "git add -A && git commit -qm";

export function worktreesIn(box) {
  for (const [name, value] of Object.entries(box.env)) vi.stubEnv(name, value);
  const worktrees = new Worktrees(box.agentDir);
  const sh = (worktree, script) => {
    const env = { ...box.env, ...worktreeEnvironment(worktree) };
    return execFileSync("sh", ["-ec", script], { cwd: worktree.cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  };
  /** Opens a worktree, runs `script` in it and closes it. */
  const work = async (script, options = {}) => {
    const worktree = await worktrees.open(box.cwd, { name: "work", ...options });
    const output = sh(worktree, script);
    return { worktree, output, result: await worktrees.close(worktree) };
  };
  return Object.assign(worktrees, { sh, work });
}

export const test = base.extend({
  worktrees: async ({ box }, use) => {
    await use(worktreesIn(box));
    vi.unstubAllEnvs();
  },
});

export const branches = (box) => box.git("branch", "--format=%(refname:short)").split("\n");

/** Twelve numbered lines, with some of them replaced. */
export const lines = (replaced = {}) =>
  Array.from({ length: 12 }, (_, index) => replaced[index + 1] ?? `line ${index + 1}`)
    .map((line) => (line ? `${line}\n` : ""))
    .join("");

/** A shell command that replaces `from` in a file. */
export const replace = (file, from, to) => `perl -0pi -e 's/${from}/${to}/' ${file}`;

/** Every file of the checkout with its content, and every folder. */
export function filesOf(root) {
  const names = readdirSync(root, { recursive: true }).filter((name) => !/^\.git($|\/)/.test(name));
  const contentOf = (path) => (lstatSync(path).isFile() ? readFileSync(path, "latin1") : "(no file)");
  return Object.fromEntries(names.sort().map((name) => [name, contentOf(join(root, name))]));
}
