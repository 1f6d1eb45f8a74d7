// What all worktrees of a repository share with the user: its configuration, hooks, branches, tags and stash.

import { statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { entriesOf, isFile } from "../files.ts";
import { git, gitList } from "./git.ts";
import { refreshed, type Worktree } from "./worktree.ts";

/** Values by what they are of, such as `tag v1` or `config user.email`. */
type SharedState = Map<string, string>;

const KINDS = {
  "refs/heads/": "branch ",
  "refs/tags/": "tag ",
  "refs/remotes/": "remote branch ",
  "refs/stash": "the stash",
};
/** Stands for the tip of a branch that the user has checked out, and is expected to move. */
const IN_USE = "in use";

export async function readSharedState({ root, path, gitDir }: Worktree): Promise<SharedState> {
  const [refs, config] = await Promise.all([
    git(root, ["for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", ...Object.keys(KINDS)]),
    gitList(root, ["config", "-z", "--list"]),
  ]);
  const state: SharedState = new Map();
  for (const [, ref = "", id = "", checkout] of refs.matchAll(/^(\S+) (\w+) (.*)$/gm)) {
    const name = ref.replace(
      /^refs\/(heads\/|tags\/|remotes\/|stash)/,
      (prefix) => KINDS[prefix as keyof typeof KINDS],
    );
    if (!name.startsWith("branch subagent/")) state.set(name, checkout && resolve(checkout) !== path ? IN_USE : id);
  }
  for (const record of config) {
    const [key, ...value] = record.split("\n");
    state.set(`config ${key}`, `${state.get(`config ${key}`) ?? ""}\0${value.join("\n")}`);
  }
  for (const hook of entriesOf(resolve(gitDir, "../../hooks")).filter(isFile)) {
    const { size, mtimeMs } = statSync(hook);
    state.set(`hook ${basename(hook)}`, `${size}:${mtimeMs}`);
  }
  return state;
}

/** Names what is different, but for the branches of the worktree's own. It shows no value, since one may be a secret. */
export function describeChanges(worktree: Worktree, before: SharedState, after: SharedState): string[] {
  const own = [worktree.branch, ...Object.keys(refreshed(worktree).ownBranches ?? {})];
  const isOwn = (name: string) =>
    own.some((each) => name === `branch ${each}` || name.startsWith(`config branch.${each}.`));
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
    const [old, now] = [before.get(name), after.get(name)];
    // Any fetch adds and moves remote branches.
    if (name.startsWith("remote branch ") && now) return [];
    if (old === now || now === IN_USE || (old === IN_USE && now) || isOwn(name)) return [];
    return `${name} (${old === undefined ? "added" : now === undefined ? "removed" : "changed"})`;
  });
}
