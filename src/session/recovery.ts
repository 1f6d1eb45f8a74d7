import { existsSync } from "node:fs";
import { RESULT_MESSAGE } from "../names.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { MAX_RETAINED } from "../supervisor/supervisor.ts";
import { oneLine } from "../text.ts";
import { tell } from "./agent-registry.ts";
import type { Delivery, DeliveryDeps } from "./delivery.ts";

/** Takes up the runs of this session's earlier life, and says what a crash or a restart cut short. */
export function recoverRuns({ pi, ctx, journal, supervisor }: DeliveryDeps, delivery: Delivery): void {
  const { runs, undelivered, elsewhere, flow } = journal.read();
  const leftSomething = ({ outcome, background, session, worktree }: Snapshot) =>
    outcome !== "completed" || background || worktree || session?.kept || (session && existsSync(session.file));
  for (const run of runs.filter((each) => leftSomething(each) || undelivered.includes(each)).slice(-MAX_RETAINED))
    supervisor.retain(run);
  for (const snapshot of undelivered) {
    journal.write({ runs: [snapshot], drawn: snapshot.outcome === "stopped" });
    delivery.expect([[{ snapshot }]], false);
  }
  delivery.flush(false);
  if (elsewhere.length > 0) {
    const names = oneLine(elsewhere.map(({ name }) => name).join(", "));
    tell(ctx, `Subagents of this session are running in another Pi, which will get their results: ${names}`, "warning");
  }
  if (flow.length === 0) return;
  journal.write({ flow: [] });
  const left = flow.filter((path) => existsSync(path));
  const content = `A subagent flow was cut short when Pi ended. Its unmerged work is in:\n${left.join("\n")}`;
  if (left.length > 0) pi.sendMessage({ customType: RESULT_MESSAGE, content, display: true }, { triggerTurn: false });
}
