// The tools as the main model reads them. Every character here is sent with every request.

import { type Static, type TObject, Type } from "typebox";
import { CONTROL_TOOL, FLOW_TOOL, SUBAGENT_TOOL } from "../names.ts";
import { normalizeArguments, type Shape } from "./arguments.ts";

const text = (description?: string) => Type.Optional(Type.String({ description }));
const texts = (description?: string) => Type.Optional(Type.Array(Type.String(), { description }));
const whole = (description?: string) => Type.Optional(Type.Integer({ description }));
const flag = (description: string) => Type.Optional(Type.Boolean({ description }));
const oneOf = <const T extends string>(options: T[], description?: string) =>
  Type.Unsafe<T>(Type.String({ enum: options, description }));
export const BATCH = { minItems: 1, maxItems: 8 };

// Models write properties in this order. The head start needs all else before a call's prompt.
export const CALL = Type.Object({
  agent: Type.String(),
  name: text("Label"),
  model: text("provider/id or fast, balanced, frontier"),
  cwd: text("Folder or run id"),
  isolation: Type.Optional(oneOf(["worktree"], "For parallel edits")),
  session: text("Handle; reuse to continue"),
  initialContext: Type.Optional(oneOf(["empty", "parent"], "parent copies this chat")),
  inactivityTimeout: whole("Seconds"),
  timeout: whole("Seconds"),
  items: texts("One run each, as {item} in the prompt; max 200"),
  schema: text("JSON Schema of the answer"),
  prompt: Type.String({ description: "The whole task. Write it last" }),
});

/** Only scripts are shown this. */
const RUN = Type.Object({
  id: Type.String(),
  agent: Type.String(),
  name: Type.String(),
  item: text(),
  outcome: text(),
  output: text(),
  data: Type.Optional(Type.Unknown()),
  cause: text(),
  model: text(),
  cost: Type.Optional(Type.Number()),
  worktree: Type.Optional(Type.Object({ path: Type.String(), branch: Type.String() })),
});

const UNIT = Type.Object({
  id: Type.String(),
  name: text(),
  model: text(),
  validation: Type.Array(Type.Object({ command: Type.String({ description: "A program; no shell" }), args: texts() })),
  review: text("What commands cannot check"),
  prompt: Type.String(),
});

export const SUBAGENT = {
  ...tool(
    SUBAGENT_TOOL,
    "Delegate to the listed subagents, each in its own context: for broad searches, reviews and independent tasks. " +
      "Calls run in parallel. By default an agent sees only your prompt.",
    Type.Object({
      chain: flag("Run in order; {previous} in a prompt is the prior output"),
      background: flag("Return ids now; results arrive as messages"),
      calls: Type.Array(CALL, BATCH),
    }),
  ),
  outputSchema: Type.Object({ runs: Type.Array(RUN) }),
};

export const CONTROL = {
  ...tool(
    CONTROL_TOOL,
    "observe: list runs, or read one; never poll. message: steer a run, or continue an ended one. stop. " +
      "diff, apply (merge), undo or discard a run's worktree.",
    Type.Object({
      action: oneOf(["observe", "message", "stop", "diff", "apply", "undo", "discard"]),
      id: text(),
      message: text(),
      paths: texts("diff, apply: only these"),
      commit: flag("apply: as commits"),
      force: Type.Optional(Type.Boolean()),
      timeoutSeconds: whole("observe: wait, max 240"),
      offset: whole(),
      limit: whole("Output characters"),
    }),
  ),
  outputSchema: Type.Object({}, { additionalProperties: true }),
  executionMode: "sequential",
};

export const FLOW = {
  ...tool(
    FLOW_TOOL,
    "Build independent changes in parallel worktrees, and merge each into this branch if its validation passes. " +
      "Needs a clean tree. Send units, or guidance to repair a blocked one.",
    Type.Object({ units: Type.Optional(Type.Array(UNIT, BATCH)), guidance: text(), model: text() }),
  ),
  executionMode: "sequential",
};

export type SubagentInput = Static<typeof SUBAGENT.parameters>;
export type ControlInput = Static<typeof CONTROL.parameters>;
export type FlowInput = Static<typeof FLOW.parameters>;

function tool<Name extends string, Schema extends TObject>(name: Name, description: string, parameters: Schema) {
  const prepareArguments = (input: unknown) => normalizeArguments(input, parameters as Shape) as Static<Schema>;
  return { name, label: name, description, parameters, prepareArguments };
}
