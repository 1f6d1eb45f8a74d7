import { existsSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { RESULT_MESSAGE } from "../names.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { MAX_RETAINED } from "../supervisor/supervisor.ts";
import type { Delivery } from "./delivery.ts";
import { declareControlTool } from "./delivery.ts";
import type { Journal } from "./journal.ts";

/** Takes up the runs of this session's earlier life, and says what a crash or a restart cut short. */
export function recoverRuns(pi: ExtensionAPI, journal: Journal, supervisor: Supervisor, delivery: Delivery): void {
  const { runs, undelivered, flow } = journal.read();
  for (const run of runs.slice(-MAX_RETAINED)) supervisor.retain(run);
  if (runs.some(({ background, outcome }) => background || outcome !== "completed")) declareControlTool(pi);
  for (const run of undelivered) {
    journal.write({ runs: [run], drawn: run.outcome === "stopped" });
    delivery.send([run], false);
  }
  if (flow.length === 0) return;
  journal.write({ flow: [] });
  const left = flow.filter((path) => existsSync(path));
  const content = `A subagent flow was cut short when Pi ended. Its unmerged work is in:\n${left.join("\n")}`;
  if (left.length > 0) pi.sendMessage({ customType: RESULT_MESSAGE, content, display: true }, { triggerTurn: false });
}
