import type { Worktree } from "../git/worktree.ts";
import type { Disposal, WorktreeResult } from "../library.d.ts";
import type { Run } from "../run/run.ts";
import { shellWord } from "../shell.ts";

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
  /** Whether it is blocked by a conflict with the user's branch. */
  conflicted?: boolean;
  repaired?: boolean;
  /** Why it is blocked or failed. */
  evidence?: string;
  /** What the user's branch was moved to. */
  tip?: string;
  /** What became of its worktree after the merge. */
  disposal?: Disposal;
  /** Where its work is, when the flow is done with it and did not merge it. */
  leftBehind?: WorktreeResult;
}

/** Throws when a unit is malformed. Validation cannot be changed by a repair, so its mistakes are caught here. */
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
export const isOver = ({ stage }: Unit) => ["merged", "done", "failed", "stopped"].includes(stage);

export const commandLine = ({ command, args = [] }: Command) => [command, ...args].map(shellWord).join(" ");
