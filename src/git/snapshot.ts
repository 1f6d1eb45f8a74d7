import { randomUUID } from "node:crypto";
import { copyFile, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { type Checkout, git } from "./git.ts";

/** The tree of what the user sees: HEAD plus uncommitted and untracked files. Their index is only read. */
export async function visibleTree({ root, gitDir }: Checkout): Promise<string> {
  const [index, copy] = [join(gitDir, "index"), join(gitDir, `subagent-index-${randomUUID()}`)];
  try {
    const stats = await stat(index).catch(() => undefined);
    if (stats) {
      await copyFile(index, copy);
      // Git rereads files that are no older than the index. A newer copy would hide an edit of the same second.
      await utimes(copy, stats.atime, stats.mtime);
    }
    return await stageAll(root, { GIT_INDEX_FILE: copy });
  } finally {
    await rm(copy, { force: true });
  }
}

export async function stageAll(root: string, env = {}): Promise<string> {
  await git(root, ["add", "--all"], env);
  return git(root, ["write-tree"], env);
}

/** A commit for safekeeping, which no hook, signing key or missing identity can stop. */
export function commitUnchecked(root: string, tree: string, parents: string[], message: string): Promise<string> {
  const identity = ["-c", "user.name=pi-subagent", "-c", "user.email=pi-subagent@localhost"];
  const links = parents.flatMap((parent) => ["-p", parent]);
  return git(root, [...identity, "commit-tree", "--no-gpg-sign", "-m", message, ...links, tree]);
}
