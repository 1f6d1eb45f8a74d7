// Keeps a child in a worktree from changing what git shares between all worktrees.

import { isCheckout, isFolder, realPathOf } from "../files.ts";
import { ancestorsOf, isInside } from "../paths.ts";
import type { Command } from "./commands.ts";
import { type GitCommand, madeBranch, overwrittenBranches, readGitCommand, refusalOf } from "./git-effects.ts";

/** Why the commands may not run, if one of them would change the user's repository. */
export async function findSharedChange(commands: Command[], worktree: string): Promise<string | undefined> {
  const ownRepositories: string[] = [];
  for (const command of commands.flatMap((each) => readGitCommand(each) ?? [])) {
    const { verb, folder, operands, options } = command;
    if (verb === "init" && operands.length === 0 && folder !== worktree) ownRepositories.push(folder);
    const isGlobal = verb === "config" && options.some((option) => /^--(global|system)$/.test(option));
    const isShared = isInUsersRepository(command, worktree) && !ownRepositories.some((own) => isInside(own, folder));
    if (!isGlobal && !isShared) continue;
    const refusal = refusalOf(command) ?? (await refusalForBranches(overwrittenBranches(command), worktree));
    if (refusal) return refusal;
    const made = madeBranch(command);
    if (made) await (await import("../git/own-branches.ts")).announceBranch(worktree, made);
  }
  return undefined;
}

/** A submodule, and a repository that the child made, share nothing. */
function isInUsersRepository({ folder }: GitCommand, worktree: string): boolean {
  const checkout = isFolder(folder) ? ancestorsOf(realPathOf(folder)).find(isCheckout) : undefined;
  return checkout === worktree;
}

async function refusalForBranches(names: string[], path: string): Promise<string | undefined> {
  if (names.length === 0) return undefined;
  const { isOthersBranch } = await import("../git/own-branches.ts");
  for (const name of names) {
    if (await isOthersBranch(path, name))
      return `The branch ${name} is shared with the user and not yours; leave it as it is.`;
  }
  return undefined;
}
