import { existsSync } from "node:fs";
import { currentPath } from "../plan/conversation.ts";
import { checkMayWrite } from "../plan/powers.ts";
import type { Run } from "../run/run.ts";
import { keptSession } from "../store/session-file.ts";
import type { StartOptions, SubagentSession } from "./session.ts";

/** Steers the run if it is going. If it is over, or ends first, starts another in the same conversation. */
export function sendMessage(session: SubagentSession, id: string, text: string, options: StartOptions) {
  const { supervisor } = session;
  return session.followUps(async (): Promise<{ run: Run; isNew: boolean }> => {
    const parent = await session.readParent();
    const current = supervisor.run(id);
    if (current?.mayWrite && options.origin !== "user")
      checkMayWrite(parent, "A message to a child with writing tools");
    if (current?.steer(text, options.origin)) return { run: current, isNew: false };
    await current?.done;
    const last = supervisor.snapshot(id);
    const advice = "send the task to subagent instead.";
    if (!last?.session) throw new Error(`Run ${id} ended before it had a conversation; ${advice}`);
    // The project, and the parent's session file with it, may have moved since.
    const { id: sessionId, file, kept, cwd } = last.session;
    const sessionFile = kept && !existsSync(file) ? keptSession(parent, sessionId) : { id: sessionId, file, kept };
    if (!existsSync(sessionFile.file)) throw new Error(`The conversation of run ${id} is gone; ${advice}`);
    // A question about a typed answer is answered in prose. Until there is an answer, the schema holds.
    const schema = last.outcome === "completed" ? undefined : last.call.schema;
    // Listing the worktrees repairs their links to a repository that has moved.
    if (last.inWorktree && parent.originalCwd !== parent.cwd) await (await supervisor.worktrees()).list(parent.cwd);
    const call = { ...last.call, schema, cwd: last.call.cwd && currentPath(last.call.cwd, parent), prompt: text };
    // Nobody waits for what the user starts, so that reports like background work.
    const request = { calls: [call], background: options.origin === "user" || last.background };
    const plan = { ...options.plan, session: sessionFile, worktreeFolder: last.inWorktree ? cwd : undefined };
    const [run] = await session.start(request, { ...options, continues: last, plan });
    return { run: run as Run, isNew: true };
  });
}
