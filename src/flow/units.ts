import type { Worktree, WorktreeResult } from "../git/worktree.ts";
import type { Run } from "../run/run.ts";

export interface Command {
  command: string;
  args?: string[];
}

export interface UnitSpec {
  id: string;
  name?: string;
  model?: string;
  validation: Command[];
  review?: string;
  prompt: string;
}

/** `done` is validated with nothing to merge. `blocked` awaits its repair. */
export type Stage =
  | ("preparing" | "implementing" | "waiting" | "rebasing" | "validating" | "reviewing" | "merging")
  | ("merged" | "done" | "blocked" | "failed" | "stopped");

/** One unit of a flow, and how far it has come. */
export interface Unit {
  spec: UnitSpec;
  stage: Stage;
  worktree?: Worktree;
  implementer?: Run;
  reviewer?: Run;
  /** By its implementer's edit and write tools. */
  written: string[];
  repaired?: boolean;
  /** Why it is blocked or failed. */
  evidence?: string;
  /** What the user's branch was moved to. */
  tip?: string;
  /** Why its worktree is still there after the merge. */
  warning?: string;
  /** Where its work is, when the flow ended without it. */
  kept?: WorktreeResult;
}

/** Throws when a unit is malformed. Validation cannot be changed by a repair, so its slips are caught here. */
export function checkUnits(specs: UnitSpec[]): void {
  for (const [index, { id, prompt, validation }] of specs.entries()) {
    const refuse = (cause: string) => {
      throw new Error(`Unit ${index + 1}: ${cause}`);
    };
    if (!id.trim()) refuse('"id" is blank.');
    if (specs.findIndex((other) => other.id === id) < index) refuse(`the id "${id}" is taken; ids must differ.`);
    if (!prompt.trim()) refuse('"prompt" is blank; say what to change.');
    if (validation.length === 0) refuse('"validation" is empty; give at least one command.');
    for (const { command } of validation) {
      if (!command.trim() || /^[^/\\]*\s/.test(command))
        refuse(`"${command}" is no program; put its arguments in "args".`);
    }
  }
}

/** Whether the flow has nothing more to do for it. */
export const isMerged = ({ stage }: Unit) => stage === "merged" || stage === "done";
