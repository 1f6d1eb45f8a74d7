import { CONTROL_TOOL, FLOW_TOOL, SUBAGENT_TOOL } from "../names.ts";
import type { SubagentSession } from "../session/session.ts";
import { runInOrderOnlyToLand } from "./call-order.ts";
import { control } from "./control.ts";
import type { FlowTool } from "./flow.ts";
import type { Invocation } from "./invocation.ts";
import type { ControlInput, FlowInput, SubagentInput } from "./schemas.ts";
import { ScriptRuns } from "./scripts.ts";
import { StreamingCallWatcher } from "./streaming-call.ts";
import { delegate } from "./subagent.ts";

/** The tools' handlers for one session. */
export function createHandlers(session: SubagentSession) {
  let flowTool: Promise<FlowTool> | undefined;
  let scripts: ScriptRuns | undefined;
  runInOrderOnlyToLand(session);
  return {
    streamingCalls: new StreamingCallWatcher(session),
    [SUBAGENT_TOOL](input: SubagentInput, invocation: Invocation) {
      // Listening to tool results costs every tool call a little, so it begins with the first script.
      if (invocation.script) scripts ??= new ScriptRuns(session.pi);
      return delegate(session, input, invocation, scripts);
    },
    [CONTROL_TOOL]: (input: ControlInput, invocation: Invocation) => control(session, input, invocation),
    async [FLOW_TOOL](input: FlowInput, invocation: Invocation) {
      // The git code is loaded first, because Pi's loader hands out half-loaded modules to imports that overlap.
      flowTool ??= session.supervisor.worktrees().then(async () => new (await import("./flow.ts")).FlowTool(session));
      return (await flowTool).execute(input, invocation);
    },
  };
}

export type Handlers = ReturnType<typeof createHandlers>;
