// From a worktree that git has registered to one that can be worked in.

import { existsSync } from "node:fs";
import { cp, mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import type { WorktreeOptions } from "../library.d.ts";
import { tether } from "../tether.ts";
import { clip } from "../text.ts";
import { SUBJECTS } from "./base.ts";
import { gitEnvironment } from "./environment.ts";
import { type Checkout, git, NO_REDIRECTS } from "./git.ts";
import { copyLocalFiles } from "./local-files.ts";
import { linkPackages, linkRootPackages } from "./packages.ts";
import { changes, stageAll } from "./stage.ts";
import { addSubmodules } from "./submodules.ts";
import { commitTree } from "./trees.ts";
import { stampUnsavedFiles } from "./unsaved.ts";
import { type Worktree, writeRecord } from "./worktree.ts";

/** Safe to repeat on a worktree in which it was cut short. */
export async function setUpWorktree(checkout: Checkout, worktree: Worktree, options: Omit<WorktreeOptions, "name">) {
  const { path, cwd, branch, gitDir, leftOut = [] } = worktree;
  const { commit, setup } = options;
  // git-crypt looks for its keys in the git folder of the worktree that it runs in.
  const keys = join(checkout.gitDir, "git-crypt");
  if (existsSync(keys)) await cp(keys, join(gitDir, "git-crypt"), { recursive: true });
  if (!existsSync(join(gitDir, "index"))) {
    const checkOut = ["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"];
    await git(path, checkOut, { config: ["checkout.workers=0"] });
  }
  await mkdir(cwd, { recursive: true });
  await Promise.all([addSubmodules(checkout.root, path), linkRootPackages(worktree), setup || linkPackages(worktree)]);
  worktree.leftOut = [...leftOut, ...(await copyLocalFiles(checkout, path))];
  worktree.stamps = await stampUnsavedFiles(path);

  if (setup) {
    await runSetup(setup, worktree, options.signal);
    const changed = await changes(path);
    if (changed && commit) {
      throw new Error(`worktreeSetup changed files that git does not ignore:\n${clip(changed, 1000)}`);
    }
    if (changed) {
      // This is not the child's work, so it goes below the base.
      worktree.base = await commitTree(path, await stageAll(worktree), [worktree.base], SUBJECTS.setUp);
      await git(path, ["update-ref", `refs/heads/${branch}`, worktree.base]);
    }
    worktree.stamps = await stampUnsavedFiles(path);
  }
  const ready = { ...worktree, needsSetUp: undefined, cwd: await realpath(cwd) };
  await writeRecord(ready);
  return ready;
}

async function runSetup([command = "", ...args]: string[], worktree: Worktree, cancelSignal?: AbortSignal) {
  const { execa } = await import("execa");
  const place = { cwd: worktree.cwd, env: { ...NO_REDIRECTS, ...gitEnvironment(worktree) } };
  const options = { cancelSignal, stdin: "ignore", all: true, killDescendants: true, reject: false } as const;
  const subprocess = execa(command, args, { ...place, ...options });
  const untie = tether(subprocess.pid);
  // A job that the command left in the background would hold its output open, and the call with it.
  const { nodeChildProcess: child } = subprocess;
  child.once("exit", () => setImmediate(() => [child.stdout, child.stderr].map((stream) => stream?.push(null))));
  const { failed, shortMessage, all } = await subprocess;
  untie(failed);
  if (failed) throw new Error(`worktreeSetup failed. ${shortMessage}\n${all?.slice(-2000) ?? ""}`.trim());
}
