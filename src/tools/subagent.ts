import { summarizeAll } from "../run/snapshot.ts";
import { declareControlTool } from "../session/delivery.ts";
import { reportRuns, titleOf } from "../session/report.ts";
import type { SubagentSession } from "../session/session.ts";
import type { Invocation } from "./invocation.ts";
import { liveViews, textResult, withProgress } from "./invocation.ts";
import type { SubagentInput } from "./schemas.ts";

/** The `subagent` tool. */
export async function delegate(session: SubagentSession, input: SubagentInput, invocation: Invocation) {
  const { supervisor } = session;
  const { chain, background } = input;
  const runs = await session.start(input, { origin: "tool", signal: invocation.signal });
  if (background) {
    const lines = runs.map(({ snapshot }, index) => `[${index + 1}: ${titleOf(snapshot)}] id=${snapshot.id}`);
    const text = `Started in the background. Each result will arrive as a message; do not poll.\n${lines.join("\n")}`;
    return textResult(text, { runs: liveViews(runs), brief: "In the background:" });
  }
  const done = Promise.all(runs.map((run) => run.done));
  const results = await withProgress(done, supervisor, invocation, () => ({ runs: liveViews(runs), chain }));
  const failed = results.some(({ outcome }) => outcome !== "completed");
  const text = reportRuns(results, supervisor.scratch, failed && declareControlTool(session.pi));
  return textResult(text, { runs: summarizeAll(results), chain }, failed);
}
