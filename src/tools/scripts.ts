// What a script, such as one of Pi's `codemode`, gets from the `subagent` tool and leaves behind.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { CONTROL_TOOL } from "../names.ts";
import type { Run } from "../run/run.ts";
import { resultStatusOf, type Snapshot } from "../run/snapshot.ts";
import { headerOf } from "../session/report.ts";

/** Keeps track of the runs that scripts start. A script that is cut short takes their results with it. */
export class ScriptRuns {
  /** The runs of each script, by the id of its tool call. */
  readonly #runs = new Map<string, Run[]>();

  constructor(pi: ExtensionAPI) {
    pi.on("tool_result", ({ toolCallId, content, isError }, { signal }) => {
      const runs = this.#runs.get(toolCallId)?.map(({ snapshot }) => snapshot) ?? [];
      this.#runs.delete(toolCallId);
      if (runs.length === 0 || !(isError || signal?.aborted)) return undefined;
      const lines = runs.map(
        (run, index) => `${headerOf(run, index)} ${run.status === "idle" ? resultStatusOf(run) : "not finished"}`,
      );
      const text = `The script had started these subagents. Read an answer with ${CONTROL_TOOL}'s observe.\n${lines.join("\n")}`;
      return { content: [...content, { type: "text", text }] };
    });
  }

  add(script: string, runs: Run[]): void {
    this.#runs.set(script, [...(this.#runs.get(script) ?? []), ...runs]);
  }
}

/** The value to which `tools.subagent(…)` resolves. A run in the background has no outcome yet. */
export function scriptResult(runs: Snapshot[]) {
  const views = runs.map(
    ({ id, agent, name, call: { item }, outcome, output, data, cause, model, cost, worktree, notes }) =>
      outcome
        ? { id, agent, name, item, outcome, output, data, cause, model, cost, worktree, notes }
        : { id, agent, name, item },
  );
  return JSON.parse(JSON.stringify({ runs: views }));
}
