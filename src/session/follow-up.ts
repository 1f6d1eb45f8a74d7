import { existsSync } from "node:fs";
import type { Run } from "../run/run.ts";
import type { Origin } from "../run/snapshot.ts";
import type { SubagentSession } from "./session.ts";

export interface Sender {
  origin: Origin;
  signal?: AbortSignal;
}

/** Steers the run if it is going. If it is over, or ends first, starts another in the same conversation. */
export function sendMessage(session: SubagentSession, id: string, text: string, { origin, signal }: Sender) {
  const { supervisor } = session;
  return session.followUps(async (): Promise<{ run: Run; isNew: boolean }> => {
    const current = supervisor.run(id);
    if (current?.steer(text, origin === "user" ? "you" : "main agent")) return { run: current, isNew: false };
    await current?.done;
    const last = supervisor.snapshot(id);
    const advice = "send the task to subagent instead.";
    if (!last?.session) throw new Error(`Run ${id} ended before it had a conversation; ${advice}`);
    const { id: sessionId, file, kept } = last.session;
    if (!existsSync(file)) throw new Error(`The conversation of run ${id} is gone; ${advice}`);
    // Nobody waits for what the user starts, so that reports like background work.
    const request = { calls: [{ ...last.call, prompt: text }], background: origin === "user" || last.background };
    const plan = { session: { id: sessionId, file, kept }, inWorktree: last.inWorktree };
    const [run] = await session.start(request, { origin, signal, id, plan });
    return { run: run as Run, isNew: true };
  });
}
