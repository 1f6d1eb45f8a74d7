// The library for other Pi extensions. Its public types are in library.d.ts, and its manual is docs/library.md.

import { Bootstrap } from "./bootstrap.ts";
import type * as library from "./library.d.ts";
import type { Call } from "./plan/call.ts";
import type { Run } from "./run/run.ts";
import { normalizeArguments, type Shape } from "./tools/arguments.ts";
import { CALL } from "./tools/schemas.ts";

export const connect: typeof library.connect = async (pi, ctx) => {
  const session = await Bootstrap.find(pi, ctx).session(ctx);
  return {
    agents: () => session.registry.read(ctx).catalog,
    start: async (call, signal) =>
      (await session.start({ calls: [checked(call)] }, { origin: "library", signal }))[0] as Run,
    prepare: (call, until) => session.prepare(call, until),
    worktrees: () => session.supervisor.worktrees(),
  };
};

/** Throws on a field that the call cannot have. */
function checked(given: library.Call): Call {
  const call = normalizeArguments(given, CALL as Shape) as Call;
  if (call.items) throw new Error('"items" makes many runs, and start returns one; call start for each item.');
  return call;
}
