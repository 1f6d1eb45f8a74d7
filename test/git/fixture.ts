// Worktrees as the library hands them out, in a sandbox's environment and with a shell in place of a child.
import { execFileSync } from "node:child_process";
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
