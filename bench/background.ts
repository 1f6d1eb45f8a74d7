// Chains and background work.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { call, gate } from "../test/support/model.ts";
import { until } from "../test/support/sandbox.ts";
import { BARE, benchBox, compare, ms, overhead, RATE, startTime, table, tasks, times } from "./measure.ts";

export async function background() {
  const box = await benchBox();
  const probe = `export default (pi) => pi.registerCommand("probe", { handler: async (_, ctx) => {
    // A plain collection keeps the young generation, which any 200 turns of Pi grow by 80 MB until it has been idle.
    gc({ type: "major", execution: "sync", flavor: "last-resort" });
    await new Promise((resolve) => setTimeout(resolve, 500));
    const timers = process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
    ctx.ui.notify(JSON.stringify({ ...process.memoryUsage(), timers }));
  } });`;
  try {
    const pi = box.start(["-e", box.write(join(box.root, "probe.ts"), probe)], { nodeArgs: ["--expose-gc"] });
    const chain = async () => {
      const work = tasks(box, 4, 600, () => sleep(1000));
      const reply = call("subagent", { chain: true, calls: work.map(({ prompt }) => ({ agent: "worker", prompt })) });
      return (await overhead(box, (text) => pi.prompt(text), { ...reply, rate: RATE }, work)) - 4000;
    };
    const delivery = async () => {
      const at = {};
      const child = gate({ text: "Found it.", onSent: (sent) => Object.assign(at, { sent }) });
      const start = call("subagent", {
        background: true,
        calls: [{ agent: "worker", prompt: box.model.script(child) }],
      });
      await pi.prompt(
        box.model.script(start, "Waiting.", (request) => Object.assign(at, { heard: request.at }) && "Thanks."),
      );
      await child.reached;
      child.open();
      await pi.next("agent_settled");
      await sleep(200);
      return at.heard - at.sent;
    };
    const result = await compare({ bare: () => startTime(box, BARE), chain, delivery }, 5);

    const state = async () => {
      await until(() => box.processes().length === 0);
      await pi.send("prompt", { message: "/probe" });
      return { ...JSON.parse(pi.notices.at(-1)), descriptors: readdirSync(`/proc/${pi.process.pid}/fd`).length };
    };
    const before = await state();
    const work = tasks(box, 200, 40);
    const reported = () =>
      pi.events.flatMap(
        ({ type, message }) =>
          (type === "message_end" && message.role === "custom" && /answer-\S+/.exec(message.content)?.[0]) || [],
      );
    for (let at = 0; at < work.length; at += 8) {
      await pi.tool("subagent", {
        background: true,
        calls: work.slice(at, at + 8).map(({ prompt }) => ({ agent: "worker", prompt })),
      });
    }
    await until(() => reported().length >= work.length, 600);
    const after = await state();
    if (String(reported().sort()) !== String(work.map(({ answer }) => answer).sort()))
      throw new Error("Not every run reported once.");
    const grew = (key, unit = 1) => ((after[key] - before[key]) / unit).toFixed(0);
    table("Chains and background work", [
      ["", "Measured"],
      [
        "Added by a chain of four one-second steps",
        `${ms(result.chain)} (${times(result.chain, result.bare)} a bare Pi start)`,
      ],
      ["From a child's last token to the idle parent's request", ms(result.delivery)],
      [
        "200 background runs, pool of 16",
        `each reported once; the parent grew by ${grew("rss", 2 ** 20)} MB (heap: ${grew("heapUsed", 2 ** 20)} MB), ${grew("timers")} timers, ${grew("descriptors")} descriptors`,
      ],
    ]);
  } finally {
    await box.close();
  }
}
