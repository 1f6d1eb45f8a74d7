// One call through the tool, a script, the TUI and the library, in surroundings that the code was not tuned for.
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { call, delegate } from "../test/support/model.ts";
import { ROOT } from "../test/support/pi.ts";
import { openTerminal } from "../test/support/terminal.ts";
import { benchBox, bigSession, compare, ms, overhead, RATE, settle, table, tasks } from "./measure.ts";

const CLIENT = `import { connect } from "${join(ROOT, "src/index.ts")}";
export default (pi) => pi.registerCommand("run", { handler: async (json, ctx) => {
  const { lead, ...call } = JSON.parse(json);
  const subagents = await connect(pi, ctx);
  const over = new AbortController();
  if (lead) await subagents.prepare(call, over.signal);
  await new Promise((resolve) => setTimeout(resolve, lead));
  const start = performance.now();
  const { output } = await (await subagents.start(call)).done;
  ctx.ui.notify(JSON.stringify({ output, time: performance.now() - start }));
  over.abort();
} });`;

const SURROUNDINGS = {
  Plain: {},
  "Not streamed": { rate: 0 },
  "A 60-character prompt": { length: 60 },
  "Ten other extensions": {
    prepare(box) {
      for (let n = 0; n < 10; n++) {
        const tool = `{ name: "tool_${n}", label: "", description: "Does ${n}.", parameters: Type.Object({}), execute: async () => ({ content: [] }) }`;
        box.write(
          `${box.agentDir}/extensions/other-${n}.ts`,
          `import { Type } from "typebox";\nexport default (pi) => { pi.registerTool(${tool}); pi.on("tool_call", () => {}); };`,
        );
      }
    },
  },
  "2,000 stored sessions, named call": {
    fields: { session: "talk" },
    async prepare(box) {
      const { sessionFile } = await box.start().send("get_state");
      for (let n = 0; n < 2000; n++)
        box.write(join(dirname(sessionFile), `${n}.jsonl`), { type: "session", version: 3, id: `s${n}`, cwd: box.cwd });
    },
  },
  "A 50 MB parent session": { args: (box) => bigSession(box, 50) },
};

export async function interfaces() {
  const rows = [];
  for (const [name, { length = 600, rate = RATE, prepare, fields, args = () => [] }] of Object.entries(SURROUNDINGS)) {
    const box = await benchBox();
    try {
      await prepare?.(box);
      const pi = box.start([
        ...args(box),
        "--tools",
        "+codemode",
        "-e",
        box.write(join(box.root, "client.ts"), CLIENT),
      ]);
      const terminal = await openTerminal(box, { args: args(box) });
      const rpc = (text) => pi.prompt(text);
      const through = (submit) => () => {
        const work = tasks(box, 1, length);
        return overhead(
          box,
          submit,
          { ...delegate({ agent: "worker", ...fields, prompt: work[0].prompt }), rate },
          work,
        );
      };
      const library = async () => {
        const [{ prompt, answer }] = tasks(box, 1, length);
        await pi.send("prompt", {
          message: `/run ${JSON.stringify({ agent: "worker", ...fields, prompt, lead: rate && (length / rate) * 1000 })}`,
        });
        const { output, time } = JSON.parse(pi.notices.at(-1));
        if (output !== answer) throw new Error(`Wrong answer: ${output}`);
        await settle(box);
        return time;
      };
      const script = () => {
        const work = tasks(box, 1, length);
        const request = JSON.stringify({ calls: [{ agent: "worker", ...fields, prompt: work[0].prompt }] });
        return overhead(
          box,
          rpc,
          { ...call("codemode", { code: `return await tools.subagent(${request});` }), rate },
          work,
        );
      };
      const typed = async (text) => {
        while (terminal.screen().includes("Working")) await sleep(100);
        await terminal.enter(text);
      };
      const read = () => overhead(box, rpc, call("read", { path: "a.txt" }), []);
      rows.push([
        name,
        ...Object.values(await compare({ tool: through(rpc), script, tui: through(typed), library, read }, 5)).map(ms),
      ]);
    } finally {
      await box.close();
    }
  }
  table("One call through each interface", [
    ["", "Tool", "Script", "TUI", "Library", "Pi's own `read`, for scale"],
    ...rows,
  ]);
}
