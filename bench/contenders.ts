// This extension and three others, and how each is called.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { call } from "../test/support/model.ts";
import { example, ROOT } from "../test/support/pi.ts";

const FOLDER = join(tmpdir(), "bench-pi-subagent-peers");
const VERSIONS = [
  "pi-subagents@0.88.1",
  "@tintinweb/pi-subagents@0.19.0",
  "pi-mcp-adapter@2.36.0",
  "pi-web-access@0.48.0",
];
const installed = (name) => join(FOLDER, "node_modules", name);

export const OURS = "pi-subagent";
export const EXAMPLE = "Pi's example";

/** Two popular packages, with nothing configured, and three of Pi's own examples. */
export const OTHER_EXTENSIONS = [
  ...["pi-mcp-adapter", "pi-web-access"].map(installed),
  ...["plan-mode/index.ts", "permission-gate.ts", "todo.ts"].map((name) => example(name)[1]),
];

const asTasks = (prompts, agent) => prompts.map((task) => ({ agent, task }));

/** `reply` is the main model's tool call for these prompts. It is undefined where the extension has no such call. */
export const CONTENDERS = {
  [OURS]: {
    path: ROOT,
    reply: (prompts, { agent = "worker", background, fork } = {}) =>
      call("subagent", {
        background,
        calls: prompts.map((prompt) => ({ agent, initialContext: fork && "parent", prompt })),
      }),
  },
  [EXAMPLE]: {
    path: example("subagent/index.ts")[1],
    reply(prompts, { agent = "worker", background, fork } = {}) {
      const tasks = asTasks(prompts, agent);
      return background || fork ? undefined : call("subagent", tasks.length > 1 ? { tasks } : tasks[0]);
    },
  },
  "pi-subagents": {
    path: installed("pi-subagents"),
    reply(prompts, { agent = "worker", background = false, fork } = {}) {
      const tasks = asTasks(prompts, agent);
      const work = tasks.length > 1 ? { workflow: "parallel", args: { tasks } } : tasks[0];
      return call("subagent", { async: background, context: fork && "fork", ...work });
    },
  },
  "@tintinweb/pi-subagents": {
    path: installed("@tintinweb/pi-subagents"),
    reply: (prompts, { agent = "worker", background = false, fork } = {}) => ({
      calls: prompts.map((prompt) => ({
        name: "Agent",
        args: {
          subagent_type: agent,
          description: "Work",
          run_in_background: background,
          inherit_context: fork,
          prompt,
        },
      })),
    }),
  },
};

export function installPeers() {
  mkdirSync(FOLDER, { recursive: true });
  execFileSync("npm", [
    "install",
    "--prefix",
    FOLDER,
    "--legacy-peer-deps",
    "--ignore-scripts",
    "--silent",
    ...VERSIONS,
  ]);
}
