// The tools as the main model reads them. Every character here is sent with every request.

import { type Static, type TObject, Type } from "typebox";
import { CONTROL_TOOL, FLOW_TOOL, SUBAGENT_TOOL } from "../names.ts";

const text = (description?: string) => Type.Optional(Type.String({ description }));
const whole = (description?: string) => Type.Optional(Type.Integer({ description }));
const flag = (description: string) => Type.Optional(Type.Boolean({ description }));
const oneOf = <const T extends string>(options: T[], description?: string) =>
  Type.Unsafe<T>(Type.String({ enum: options, description }));
export const BATCH = { minItems: 1, maxItems: 8 };

// Models write properties in this order. The head start needs all else before a call's prompt.
export const SUBAGENT = tool(
  SUBAGENT_TOOL,
  "Delegate to the listed subagents, each in its own context: for broad searches, reviews and independent tasks. " +
    "Calls run in parallel. An agent sees only your prompt and returns its last message.",
  Type.Object({
    chain: flag("Run in order; {previous} in a prompt is the prior output"),
    background: flag("Return ids now; results arrive as messages"),
    calls: Type.Array(
      Type.Object({
        agent: Type.String(),
        name: text("Short label"),
        model: text("provider/id[:thinking] or fast, balanced, frontier"),
        cwd: text(),
        isolation: Type.Optional(oneOf(["worktree"])),
        session: text("Handle; reuse it to continue a conversation"),
        initialContext: Type.Optional(oneOf(["empty", "parent"], "parent copies this chat; costly")),
        inactivityTimeout: whole("Seconds"),
        timeout: whole("Seconds"),
        prompt: Type.String({ description: "The whole task, with its context. Write it last" }),
      }),
      BATCH,
    ),
  }),
);

export const CONTROL = {
  ...tool(
    CONTROL_TOOL,
    "observe: list subagent runs, or read one. message: steer a running one or continue an idle one. stop: end one. " +
      "apply, discard: merge a run's worktree into your files, or drop it. Background results arrive by themselves; do not poll.",
    Type.Object({
      action: oneOf(["observe", "message", "stop", "apply", "discard"]),
      id: text(),
      message: text(),
      timeoutSeconds: whole("observe: wait for the end, up to 240"),
      offset: whole(),
      limit: whole("Characters of output; 2000, up to 32000"),
    }),
  ),
  outputSchema: Type.Object({}, { additionalProperties: true }),
  defaultActive: false,
};

export const FLOW = tool(
  FLOW_TOOL,
  "Build independent code changes in parallel git worktrees, and merge each into the current branch only if its " +
    "validation passes. Needs a clean tree. Send units to start, or guidance to repair a blocked unit once.",
  Type.Object({
    units: Type.Optional(
      Type.Array(
        Type.Object({
          id: Type.String(),
          name: text(),
          model: text(),
          validation: Type.Array(
            Type.Object({ command: Type.String(), args: Type.Optional(Type.Array(Type.String())) }),
            {
              description: "Programs, without a shell",
            },
          ),
          review: text("A criterion that commands cannot check"),
          prompt: Type.String(),
        }),
        BATCH,
      ),
    ),
    guidance: text(),
    model: text("For the repair"),
  }),
);

export type SubagentInput = Static<typeof SUBAGENT.parameters>;
export type ControlInput = Static<typeof CONTROL.parameters>;
export type FlowInput = Static<typeof FLOW.parameters>;

function tool<Schema extends TObject>(name: string, description: string, parameters: Schema) {
  const prepareArguments = (input: unknown) => withoutBlanks(input) as Static<Schema>;
  return { name, label: name, description, parameters, prepareArguments };
}

/** Models fill optional fields with "" and null. Blank required ones stay, to be refused by name. */
export function withoutBlanks(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutBlanks);
  if (typeof value !== "object" || value === null) return value;
  const given = Object.entries(value).filter(
    ([key, each]) => (each !== "" && each !== null) || /^(agent|prompt)$/.test(key),
  );
  return Object.fromEntries(given.map(([key, each]) => [key, withoutBlanks(each)]));
}
