// A tool call's block in the chat.

import type { Stage } from "../flow/units.ts";
import type { WorktreeResult } from "../git/worktree.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { oneLine } from "../text.ts";
import { collapsedCard, expandedCard, paragraph, worktreeLines } from "./card.ts";
import {
  type Canvas,
  drawRows,
  factLine,
  fitLine,
  type Row,
  rowOf,
  type State,
  stateOf,
  statusOf,
  tally,
  totalCost,
} from "./row.ts";

/** What a block is drawn from. It is stored with the tool's result, so that it draws after a restart too. */
export interface Details {
  runs: Snapshot[];
  chain?: boolean;
  /** The runs show elsewhere. One line that starts with these words stands for them. */
  brief?: string;
  /** On a journal entry: draw it in the chat. */
  drawn?: boolean;
  /** A flow's. */
  branch?: string;
  units?: UnitView[];
}

export interface UnitView {
  name: string;
  stage: Stage;
  evidence?: string;
  /** Where its unmerged work is. Stored sessions have it under this name. */
  kept?: WorktreeResult;
  /** The implementer's, then the reviewer's. */
  runs: Snapshot[];
}

export interface View {
  expanded: boolean;
  expandHint: string;
}

const EVIDENCE_LINES = 3;
const STAGES: Record<Stage, [State, string]> = {
  preparing: ["working", "Preparing its worktree"],
  implementing: ["working", "Implementing"],
  waiting: ["queued", "Waiting for its turn"],
  rebasing: ["working", "Rebasing"],
  validating: ["working", "Validating"],
  reviewing: ["working", "Reviewing"],
  merging: ["working", "Merging"],
  merged: ["done", "Merged"],
  done: ["done", "Validated, nothing to merge"],
  blocked: ["failed", "Blocked"],
  failed: ["failed", "Not merged"],
  stopped: ["stopped", "Not merged"],
};

export function drawBlock(details: Details, canvas: Canvas, { expanded, expandHint }: View): string[] {
  const { runs, chain, brief, units, branch } = details;
  if (brief) return [factLine([`${brief} ${runs.map(({ name }) => name).join(", ")}`], canvas)];
  if (units) {
    const more = (unit: UnitView) => [
      ...unit.runs.flatMap((run) => ["", ...expandedCard(run, canvas)]),
      ...(unit.evidence ? paragraph(unit.evidence, "error", canvas) : []),
      ...worktreeLines(unit.kept, canvas),
    ];
    const unitRuns = units.flatMap((unit) => unit.runs);
    const [title = "", ...table] = drawTable(
      `flow into ${branch}`,
      units.map((unit) => unitRow(unit, canvas)),
      unitRuns,
      canvas,
    );
    if (expanded) return [title, ...table, ...units.flatMap(more)];
    return [title, ...table.flatMap((row, index) => [row, ...evidenceLines(units[index], canvas)])];
  }

  const [only] = runs;
  if (only && runs.length === 1) return expanded ? expandedCard(only, canvas) : collapsedCard(only, canvas, expandHint);
  const title = titleFor(
    runs.map(({ agent }) => agent),
    chain,
  );
  const table = drawTable(
    title,
    runs.map((run) => rowOf(run, canvas)),
    runs,
    canvas,
  );
  return expanded ? [...table, ...runs.flatMap((run) => ["", ...expandedCard(run, canvas)])] : table;
}

export function titleFor(agents: string[], chain?: boolean): string {
  if (chain) return agents.join(" → ");
  const times = (agent: string) => agents.filter((each) => each === agent).length;
  return [...new Set(agents)].map((agent) => (times(agent) > 1 ? `${agent} × ${times(agent)}` : agent)).join(", ");
}

export function titleLine(title: string, { theme, width }: Canvas): string {
  return fitLine(theme.fg("toolTitle", theme.bold(oneLine(title))), width);
}

function drawTable(title: string, rows: Row[], runs: Snapshot[], canvas: Canvas): string[] {
  const totals = [...tally(rows.map(({ state }) => state)), totalCost(runs), "/subagents"];
  return [titleLine(title, canvas), ...drawRows(rows, canvas), factLine(totals, canvas)];
}

function unitRow({ name, stage, evidence, kept, runs }: UnitView, canvas: Canvas): Row {
  const [state, words] = STAGES[stage];
  const live = runs.find(({ status }) => status !== "idle");
  const detail = live
    ? statusOf(live, canvas.now)
    : (evidence?.split("\n", 1)[0]?.replace(/:$/, "") ?? (kept && `work is on ${kept.branch}`));
  const extras = live ? rowOf(live, canvas).extras : [totalCost(runs)].filter(Boolean);
  return { state: live ? stateOf(live) : state, name, text: detail ? `${words}: ${detail}` : words, extras };
}

/** The end of the evidence, which is where a command says why it failed. The unit's row has the first line. */
function evidenceLines(unit: UnitView | undefined, canvas: Canvas): string[] {
  const [, ...lines] = unit?.evidence?.split("\n") ?? [];
  const telling = lines.filter((line) => line.trim() && !line.startsWith("Command exited with code"));
  return telling.slice(-EVIDENCE_LINES).map((line) => factLine([line], canvas, "    "));
}
