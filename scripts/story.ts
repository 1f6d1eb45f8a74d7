// What the scripted model says in the demo. The children's tools are real, and their answers come from the results.
import { setTimeout as sleep } from "node:timers/promises";
import { call } from "../test/support/model.ts";

export const OPENING = "How is this repository put together?";

/** `pace` is the seconds that a reply takes, so that a person can watch. */
export function scriptStory(model, pace) {
  const paced = (slowness, steps) =>
    steps.map((step) => async () => {
      await sleep(pace * slowness * 1000);
      return step;
    });
  const explore = (name, prompt, slowness, ...steps) => ({
    agent: "explore",
    name,
    prompt: model.on(prompt, ...paced(slowness, steps)),
  });
  const calling = (text, ...calls) => ({ text, ...call("subagent", { calls }), rate: pace > 0 ? 400 : undefined });

  const layout = explore(
    "layout",
    "Map the source folders.",
    0.5,
    call("find", { pattern: "*.ts", path: "src" }),
    ({ last }) => {
      const files = last.split("\n");
      const folders = new Set(files.flatMap((file) => /^\w+\//.exec(file) ?? []));
      return `${files.length} source files, in ${[...folders].sort().join(" ")}`;
    },
  );
  const dependencies = explore(
    "dependencies",
    "List what it depends on.",
    1,
    call("read", { path: "package.json" }),
    ({ last }) => {
      return `It depends on ${Object.keys(JSON.parse(last).dependencies).join(", ")}.`;
    },
  );
  const tools = explore(
    "tools",
    "Find where the tools are registered.",
    1.5,
    call("ls", { path: "src" }),
    call("grep", { pattern: "registerTool", path: ".", glob: "src/**" }),
    ({ last }) => `In ${last.match(/^[^:]+:\d+/gm).join(", ")}.`,
  );
  const followUp = explore(
    "tools",
    "What are they called?",
    1,
    call("grep", { pattern: "_TOOL = ", path: "src/names.ts" }),
    ({ last, users }) => {
      return `They are ${last.match(/subagent\w*/g).join(", ")}.\n\nEarlier you asked me: ${users[0]}`;
    },
  );
  const named = ({ prompt, ...rest }) => ({ ...rest, session: "tools", prompt });

  model.on(
    OPENING,
    calling(
      "This model is scripted, but the subagents and their tools are real. Three will look.",
      layout,
      dependencies,
      named(tools),
    ),
    calling("One of them has a named session, so I can ask it more.", named(followUp)),
    "That is the demo. Try ctrl+o and /subagents; ctrl+d quits.",
  );
}
