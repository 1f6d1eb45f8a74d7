import type { AgentToolUpdateCallback, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import type { Run } from "../run/run.ts";
import { type Snapshot, summarize } from "../run/snapshot.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { Details } from "../ui/block.ts";
import { FRAME_MS } from "../ui/row.ts";

/** What Pi hands a tool besides its input. */
export interface Invocation {
  signal: AbortSignal | undefined;
  onUpdate: AgentToolUpdateCallback<Details> | undefined;
  ctx: ExtensionToolContext;
}

const THROTTLE_MS = 400;
const ANSWERS_LENGTH = 8000;

/** Runs as a finished block stores them. */
export function summaries(runs: Snapshot[]): Snapshot[] {
  return runs.map((run) => summarize(run, Math.floor(ANSWERS_LENGTH / runs.length)));
}

/** Runs as a live block needs them. */
export function liveViews(runs: Run[]): Snapshot[] {
  return runs.map(({ snapshot }) => summarize(snapshot, 300));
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

/** Calls `listener` a little after runs change, and never without: a parent reads output as a sign of life. */
export function onActivity(supervisor: Supervisor, listener: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const unsubscribe = supervisor.subscribe(() => {
    timer ??= setTimeout(() => {
      timer = undefined;
      listener();
    }, THROTTLE_MS);
  });
  return () => {
    unsubscribe();
    clearTimeout(timer);
  };
}

export function textResult(text: string, details: Details, isError = false) {
  return { content: [{ type: "text" as const, text }], details, isError };
}
