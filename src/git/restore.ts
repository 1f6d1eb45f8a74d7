// Brings back, from the trash, a worktree that was removed when its work was applied.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../files.ts";
import { move } from "../trash.ts";
import { registerWorktree } from "./create.ts";
import { type Checkout, git, gitMaybe } from "./git.ts";
import { type Removal, TRASHED } from "./remove.ts";
import { setUpWorktree } from "./set-up.ts";
import { branchFor, type Worktree } from "./worktree.ts";

/** It gets its packages when it is next used. Resolves with undefined when `entry` has no worktree, or its conversation has had a new one since. */
export async function restoreWorktree(checkout: Checkout, entry: string): Promise<Worktree | undefined> {
  const removal: Removal | null = JSON.parse(textOf(join(entry, TRASHED.removal)) || "null");
  if (!removal) return undefined;
  const { root } = checkout;
  const { path, userRoot, start, tip, files } = removal;
  const branch = branchFor(path);
  if (existsSync(path) || (await gitMaybe(root, ["rev-parse", "--verify", `refs/heads/${branch}`]))) return undefined;
  if (existsSync(join(entry, TRASHED.bundle))) await git(root, ["bundle", "unbundle", join(entry, TRASHED.bundle)]);
  const registered = await registerWorktree(
    { root, userRoot, path, cwd: path, branch, base: start, needsSetUp: true },
    tip,
  );
  const worktree = await setUpWorktree(checkout, registered, { providePackages: async () => {} });
  for (const file of files) await move(join(entry, TRASHED.files, file), join(path, file));
  return worktree;
}
