// From a worktree that git has registered to one that can be worked in.
import { existsSync } from "node:fs";
import { cp, mkdir, readdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { CONFIG_DIR_NAME } from "@earendil-works/pi-coding-agent";
import { execa } from "execa";
import { tether } from "../tether.ts";
import { clip } from "../text.ts";
import { type Checkout, git, gitList } from "./git.ts";
import { linkPackages } from "./packages.ts";
import { commitUnchecked, stageAll } from "./snapshot.ts";
import { addSubmodules } from "./submodules.ts";
import { changes, gitDirOf, LIST_IGNORED, listIgnored, type Worktree, writeRecord } from "./worktree.ts";

export interface SetUpOptions {
  /** Start from exactly this commit, not from what the user sees. */
  commit?: string;
  setup?: string[];
  signal?: AbortSignal;
}

/** Safe to repeat on a worktree in which it was cut short. */
export async function setUpWorktree(
  checkout: Checkout,
  worktree: Worktree,
  { commit, setup, signal }: SetUpOptions,
): Promise<Worktree> {
  const { path, cwd, branch } = worktree;
  if (!existsSync(join(await gitDirOf(path), "index"))) {
    await git(path, ["-c", "checkout.workers=0", "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]);
  }
  await mkdir(cwd, { recursive: true });
  await Promise.all([
    copyPiConfig(checkout, path),
    addSubmodules(checkout.root, path),
    setup || linkPackages(checkout.root, path),
  ]);

  let { base } = worktree;
  const changed = setup && (await runSetup(setup, cwd, signal).then(() => changes(path)));
  if (changed && commit)
    throw new Error(`worktreeSetup changed files that git does not ignore:\n${clip(changed, 1000)}`);
  if (changed) {
    // Not the child's work, so it goes below the base.
    base = await commitUnchecked(path, await stageAll(path), [base], "Changes by worktreeSetup");
    await git(path, ["update-ref", `refs/heads/${branch}`, base]);
  }
  const ready = { ...worktree, base, ignored: await listIgnored(path), cwd: await realpath(cwd) };
  await writeRecord(ready);
  return ready;
}

/** Many projects ignore `.pi`, and their permission gates with it. */
async function copyPiConfig({ root, prefix }: Checkout, path: string): Promise<void> {
  const names = (await readdir(join(root, prefix, CONFIG_DIR_NAME)).catch(() => [])).filter(
    (name) => name !== "worktrees",
  );
  if (names.length === 0) return;
  const paths = names.map((name) => `:(literal)${prefix}${CONFIG_DIR_NAME}/${name}`);
  for (const file of await gitList(root, [...LIST_IGNORED, "--", ...paths])) {
    await cp(join(root, file), join(path, file), { recursive: true, force: false });
  }
}

async function runSetup([command = "", ...args]: string[], cwd: string, cancelSignal?: AbortSignal): Promise<void> {
  const options = { cwd, cancelSignal, stdin: "ignore", all: true, killDescendants: true, reject: false } as const;
  const subprocess = execa(command, args, options);
  const untie = tether(subprocess.pid);
  const { failed, shortMessage, all } = await subprocess;
  untie(failed);
  if (failed) throw new Error(`worktreeSetup failed. ${shortMessage}\n${all?.slice(-2000) ?? ""}`.trim());
}
