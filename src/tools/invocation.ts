import type { AgentToolUpdateCallback, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import type { Run } from "../run/run.ts";
import { type Snapshot, summarizeTogether } from "../run/snapshot.ts";
import { onActivity } from "../supervisor/activity.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { Details } from "../ui/block.ts";
import { FRAME_MS } from "../ui/row.ts";

/** What Pi hands a tool besides its input. */
export interface Invocation {
  signal: AbortSignal | undefined;
  onUpdate: AgentToolUpdateCallback<Details> | undefined;
  ctx: ExtensionToolContext;
  /** The id of the tool call, such as a script's, from within which this one was made. */
  script?: string;
}

/** Runs as a live block needs them. */
export function liveViews(runs: Run[]): Snapshot[] {
  const snapshots = runs.map(({ snapshot }) => snapshot);
  return summarizeTogether(snapshots, 300);
}

/** Sends progress until `work` settles. */
export async function withProgress<T>(
  work: Promise<T>,
  supervisor: Supervisor,
  { onUpdate, ctx }: Invocation,
  details: () => Details,
): Promise<T> {
  const send = () => onUpdate?.({ content: [], details: details() });
  if (ctx.mode !== "tui") return work.finally(onActivity(supervisor, send));
  send();
  const frames = setInterval(send, FRAME_MS);
  return work.finally(() => clearInterval(frames));
}

export function textResult(text: string, details: Details, isError = false) {
  return { content: [{ type: "text" as const, text }], details, isError };
}
