// The review of a unit's commits.
import { git, headOf } from "../git/git.ts";
import { changes } from "../git/stage.ts";
import type { Worktree } from "../git/worktree.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { clip } from "../text.ts";

const HOW_TO_ANSWER =
  "If the change meets it, answer with the single word PASS and nothing else. Otherwise say what must change.";
const ENDS_WITH_PASS = /\bPASS[\s*_`"'.!]*$/;

export interface Candidate {
  worktree: Worktree;
  base: string;
  tip: string;
}

interface Reviewing {
  criterion: string;
  /** Where the patch is to be written. */
  patchPath: string;
  /** Prompts a new reviewer, or the one that gave `earlier`. */
  ask(prompt: string, earlier?: Snapshot): Promise<Snapshot>;
}

/** Resolves with evidence unless the reviewer answers exactly PASS. */
export async function review(candidate: Candidate, { criterion, patchPath, ask }: Reviewing) {
  const { worktree, base, tip } = candidate;
  await git(worktree.path, ["diff-tree", "-p", "-M", `--output=${patchPath}`, base, tip]);
  const change = JSON.stringify({ base, tip, patchPath });
  const first = await ask(`Review the change ${change} by this criterion:\n\n${criterion}\n\n${HOW_TO_ANSWER}`);
  const passes = ({ output }: Snapshot) => output.trim() === "PASS";
  const isUnclear = first.outcome === "completed" && !passes(first) && ENDS_WITH_PASS.test(first.output);
  const last = isUnclear ? await ask(`Only the bare word counts for that criterion. ${HOW_TO_ANSWER}`, first) : first;
  if (last.outcome !== "completed") return `The reviewer did not complete: ${last.cause}`;
  if (passes(last)) return findTampering(candidate, "The reviewer");
  const said = isUnclear ? `${first.output}\n\n${last.output}` : last.output;
  return `The review did not pass:\n${clip(said, 8000)}`;
}

/** Resolves with evidence when the worktree is no longer exactly the commit that is to be merged. */
export async function findTampering({ worktree, tip }: Candidate, who: string): Promise<string | undefined> {
  const [dirty, head] = await Promise.all([changes(worktree.path), headOf(worktree.path)]);
  return dirty || head !== tip ? `${who} changed the worktree:\n${clip(dirty, 2000) || "HEAD moved."}` : undefined;
}
