// The library for other Pi extensions. Its public types are in library.d.ts, and its manual is docs/library.md.
import { Bootstrap } from "./bootstrap.ts";
import type * as library from "./library.d.ts";
import type { Run } from "./run/run.ts";

export const connect: typeof library.connect = async (pi, ctx) => {
  const session = await Bootstrap.find(pi, ctx).session(ctx);
  return {
    agents: () => session.registry.read(ctx).catalog,
    start: async (call, signal) => (await session.start({ calls: [call] }, { origin: "library", signal }))[0] as Run,
    prepare: (call, until) => session.prepare(call, until),
    worktrees: () => session.supervisor.worktrees(),
  };
};
