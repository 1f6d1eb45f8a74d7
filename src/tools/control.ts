import { activityOf, type Snapshot, summarizeAll } from "../run/snapshot.ts";
import { sendMessage } from "../session/follow-up.ts";
import { factsOf } from "../session/report.ts";
import type { SubagentSession } from "../session/session.ts";
import { clip, count } from "../text.ts";
import { waitAtMost } from "../waiting.ts";
import { type Invocation, liveViews, textResult, withProgress } from "./invocation.ts";
import type { ControlInput } from "./schemas.ts";
import { startOptions } from "./subagent.ts";
import { applyOrDiscard, diff, undo } from "./worktree-actions.ts";

const MAX_WAIT_SECONDS = 240;
const DEFAULT_LIMIT = 2000;
const DIFF_LIMIT = 16_000;
const MAX_LIMIT = 32_000;

export async function control(session: SubagentSession, input: ControlInput, invocation: Invocation) {
  const { supervisor } = session;
  const { action, id, message = "", timeoutSeconds = 0 } = checked(input);
  if (!id) {
    const runs = [...supervisor.finished(), ...supervisor.active()].map(identify);
    return jsonResult({ runs }, [], `Listed ${count(runs.length, "subagent run")}`);
  }
  if (action === "apply" || action === "discard") return applyOrDiscard(session, { ...input, id }, invocation);
  if (action === "undo") return undo(session, { ...input, id }, invocation);
  if (action === "diff") {
    const patch = (await diff(session, { ...input, id })) || "It has no changes.";
    return jsonResult({ id, ...pageOf(patch, { limit: DIFF_LIMIT, ...input }) }, [], `Read the diff of ${id}`);
  }
  const known = supervisor.snapshot(id);
  if (!known) throw new Error(`No run has the id "${clip(id, 50)}"; send observe without an id to list them.`);

  if (action === "message") {
    const moved = Promise.withResolvers<void>();
    const { run, isNew } = await sendMessage(session, id, message, startOptions(session, invocation, moved.resolve));
    if (!isNew || run.snapshot.background) return observation(run.snapshot, input, "Messaged");
    const ended = Promise.race([run.done, moved.promise]);
    const result = await withProgress(ended, supervisor, invocation, () => ({ runs: liveViews([run]) }));
    if (!result) return observation(run.snapshot, input, "In the background:");
    return { ...observation(result, { limit: MAX_LIMIT, ...input }), isError: result.outcome !== "completed" };
  }

  const run = supervisor.run(id);
  const waits = action === "stop" || timeoutSeconds > 0;
  if (run && action === "stop") await run.stop("Stopped by the main agent.");
  else if (run && waits) {
    const details = () => ({ runs: liveViews([run]), brief: "Waiting for" });
    await withProgress(waitAtMost(run.done, timeoutSeconds * 1000, invocation.signal), supervisor, invocation, details);
  }
  const snapshot = run?.snapshot ?? known;
  if (waits && !invocation.signal?.aborted) session.delivery.withdraw(snapshot);
  const timedOut = waits && snapshot.status !== "idle" && !invocation.signal?.aborted;
  return observation(snapshot, input, action === "stop" ? "Stopped" : "Observed", timedOut);
}

function checked(input: ControlInput): ControlInput {
  const { action, id, message, paths, commit, force, timeoutSeconds = 0, offset = 0, limit = DEFAULT_LIMIT } = input;
  const faults: [unknown, string][] = [
    [!id && action !== "observe", `${action} needs an "id"; send observe without one to list them.`],
    [!id && timeoutSeconds, 'A wait needs an "id"; send one, or leave out "timeoutSeconds" to list the runs.'],
    [action === "message" && !message?.trim(), 'message needs text; send it in "message".'],
    [
      action !== "message" && !commit && message,
      `${action} takes no text; leave out "message", or send action "message" instead.`,
    ],
    [action !== "apply" && (commit || force), `"commit" and "force" go only with apply; leave them out of ${action}.`],
    [action !== "apply" && action !== "diff" && paths, `${action} takes the whole; leave out "paths".`],
    [timeoutSeconds < 0 || timeoutSeconds > MAX_WAIT_SECONDS, `Send a "timeoutSeconds" from 0 to ${MAX_WAIT_SECONDS}.`],
    [offset < 0, 'Send an "offset" of 0 or more.'],
    [limit < 1 || limit > MAX_LIMIT, `Send a "limit" from 1 to ${MAX_LIMIT}.`],
  ];
  const fault = faults.find(([holds]) => holds);
  if (fault) throw new Error(fault[1]);
  return input;
}

function identify({ id, agent, name, status, outcome }: Snapshot) {
  return { id, agent, name, status, outcome: outcome === "skipped" ? "stopped" : outcome };
}

function observation(snapshot: Snapshot, input: ControlInput, brief?: string, timedOut = false) {
  const { output, status, cause } = snapshot;
  const notes = factsOf(snapshot);
  const data = {
    ...identify(snapshot),
    stopReason: cause,
    activity: status === "running" ? activityOf(snapshot) : undefined,
    ...pageOf(output, input),
    timedOut,
    notes: notes.length > 0 ? notes : undefined,
  };
  return jsonResult(data, summarizeAll([brief ? { ...snapshot, output: "", steps: [] } : snapshot]), brief);
}

function pageOf(text: string, { offset = 0, limit = DEFAULT_LIMIT }: ControlInput) {
  const splitsPair = limit > 1 && (text.codePointAt(offset + limit - 1) ?? 0) > 0xffff;
  const end = offset + limit - Number(splitsPair);
  return { output: text.slice(offset, end), nextOffset: end < text.length ? end : null };
}

function jsonResult(data: object, runs: Snapshot[], brief?: string) {
  const text = JSON.stringify(data);
  return { ...textResult(text, { runs, brief }), structuredContent: JSON.parse(text) };
}
