// From a worktree that git has registered to one that can be worked in.

import { existsSync } from "node:fs";
import { cp, mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import type { WorktreeOptions } from "../library.d.ts";
import { tethered } from "../tether.ts";
import { clip } from "../text.ts";
import { unlessAborted } from "../waiting.ts";
import { SUBJECTS } from "./base.ts";
import { listLockfiles, worktreeEnvironment } from "./environment.ts";
import { type Checkout, git, gitError, NO_REDIRECTS, runGit, WITHOUT_LFS_ERRORS } from "./git.ts";
import { copyLocalFiles } from "./local-files.ts";
import { changes, stageAll } from "./stage.ts";
import { addSubmodules } from "./submodule-clones.ts";
import { commitTree } from "./trees.ts";
import { disownUnsavedFiles } from "./unsaved.ts";
import { type Worktree, writeRecord } from "./worktree.ts";

interface SetUpOptions extends Omit<WorktreeOptions, "name"> {
  /** Resolves when the worktree has its packages. */
  providePackages(): Promise<void>;
}

/** Safe to repeat on a worktree in which it was cut short. It gets its packages here only if a command needs them. */
export async function setUpWorktree(checkout: Checkout, worktree: Worktree, options: SetUpOptions) {
  const { path, cwd, branch, gitDir, leftOut = [] } = worktree;
  const { commit, setup, signal } = options;
  // git-crypt looks for its keys in the git folder of the worktree that it runs in.
  const keys = join(checkout.gitDir, "git-crypt");
  if (existsSync(keys)) await cp(keys, join(gitDir, "git-crypt"), { recursive: true });
  const unfetched = existsSync(join(gitDir, "index")) ? [] : await checkOutFiles(path);
  await mkdir(cwd, { recursive: true });
  await addSubmodules(checkout.root, path);
  worktree.leftOut = [...leftOut, ...unfetched, ...(await copyLocalFiles(checkout, path))];
  [worktree.lockfiles] = await Promise.all([listLockfiles(worktree), disownUnsavedFiles(worktree)]);

  if (setup) {
    await unlessAborted(options.providePackages(), signal);
    await runSetup(setup, worktree, signal);
    const changed = await changes(path);
    if (changed && commit) {
      throw new Error(`worktreeSetup changed files that git does not ignore:\n${clip(changed, 1000)}`);
    }
    if (changed) {
      // This is not the child's work, so it goes below the base.
      worktree.base = await commitTree(path, await stageAll(worktree), [worktree.base], SUBJECTS.setUp);
      await git(path, ["update-ref", `refs/heads/${branch}`, worktree.base]);
    }
    await disownUnsavedFiles(worktree);
  }
  const ready = { ...worktree, needsSetUp: undefined, cwd: await realpath(cwd) };
  await writeRecord(ready);
  return ready;
}

/** Returns the LFS files that could not be fetched. Those stay pointers, as they would be in the user's checkout. */
async function checkOutFiles(path: string): Promise<string[]> {
  const args = ["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"];
  const exit = await runGit(path, args, { config: ["checkout.workers=0", ...WITHOUT_LFS_ERRORS] });
  if (exit.code !== 0) throw gitError(args, exit);
  return Array.from(exit.stderr.matchAll(/^Error downloading object: (.*?) \(\w+\)/gm), ([, file]) => `${file} (LFS)`);
}

async function runSetup([command = "", ...args]: string[], worktree: Worktree, cancelSignal?: AbortSignal) {
  const { execa } = await import("execa");
  const env = { ...NO_REDIRECTS, ...worktreeEnvironment(worktree) };
  const options = { cancelSignal, stdin: "ignore", all: true, killDescendants: true, reject: false } as const;
  const [subprocess, untie] = tethered((mark) =>
    execa(command, args, { cwd: worktree.cwd, env: { ...env, ...mark }, ...options }),
  );
  // A job that the command left in the background would hold its output open, and the call with it.
  const { nodeChildProcess: child } = subprocess;
  child.once("exit", () => setImmediate(() => [child.stdout, child.stderr].map((stream) => stream?.push(null))));
  const { failed, shortMessage, all } = await subprocess;
  untie(failed);
  if (failed) throw new Error(`worktreeSetup failed. ${shortMessage}\n${all?.slice(-2000) ?? ""}`.trim());
}
