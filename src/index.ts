// The library for other Pi extensions. See docs/library.md.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Catalog } from "./agents/catalog.ts";
import { Bootstrap } from "./bootstrap.ts";
import type { Worktrees } from "./git/worktrees.ts";
import type { Call } from "./plan/call.ts";
import { planCall } from "./plan/plan.ts";
import type { Run } from "./run/run.ts";
import { startCalls } from "./session/request.ts";

export type { Agent } from "./agents/agent.ts";
export type { Worktree, WorktreeResult } from "./git/worktree.ts";
export type { WorktreeOptions } from "./git/worktrees.ts";
export type { Outcome, Snapshot, Step } from "./run/snapshot.ts";
export type { Call, Catalog, Run, Worktrees };

export interface Subagents {
  /** The agents as they are on disk now. */
  agents(): Catalog;
  /** Throws on a malformed call. Any other failure is in the run's final snapshot. */
  start(call: Call, signal?: AbortSignal): Promise<Run>;
  /** Starts the child for a call that is coming, and keeps it until `start` claims it or `until` aborts. */
  prepare(call: Omit<Call, "prompt">, until: AbortSignal): Promise<void>;
  worktrees(): Promise<Worktrees>;
}

/** This Pi session's subagents. They share one pool with the tools, and stop when the session ends. */
export async function connect(pi: ExtensionAPI, ctx: ExtensionContext): Promise<Subagents> {
  const host = await Bootstrap.of(pi, ctx).host(ctx);
  const { supervisor } = host;
  return {
    agents: () => host.roster.read(ctx).catalog,
    start: async (call, signal) =>
      (await startCalls(supervisor, await host.parent(ctx), { calls: [call] }, signal))[0] as Run,
    prepare: async (call, until) =>
      supervisor.prepare(await planCall({ ...call, prompt: "" }, await host.parent(ctx)), until),
    worktrees: () => supervisor.worktrees(),
  };
}
