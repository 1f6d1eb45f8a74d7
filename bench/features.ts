// Chains, background work, worktrees and agent files.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { call, delegate, gate } from "../test/support/model.ts";
import { until } from "../test/support/sandbox.ts";
import { benchBox, compare, ms, overhead, RATE, startTime, table, tasks, timed, times } from "./measure.ts";

const BARE = ["--no-extensions"];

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

export async function worktrees() {
  const rows = [];
  for (const files of [500, 20_000]) {
    const box = await benchBox();
    try {
      for (let n = 0; n < files; n++)
        box.write(`src/${n % 200}/file-${n}.ts`, `export const value = ${n};\n`.repeat(40));
      box.git("config", "gc.auto", "0");
      box.commit({});
      box.write("a.txt", "uncommitted\n");
      const pi = box.start();
      const isolated = (rate) => () => {
        const work = tasks(box, 1);
        return overhead(
          box,
          (text) => pi.prompt(text),
          { ...delegate({ agent: "implementer", prompt: work[0].prompt }), rate },
          work,
        );
      };
      const plain = async () => {
        const time = await timed(() => box.git("worktree", "add", "-q", "--detach", "../plain"));
        box.git("worktree", "remove", "../plain");
        return time;
      };
      const result = await compare(
        { bare: () => startTime(box, BARE), plain, streamed: isolated(RATE), unstreamed: isolated() },
        5,
      );
      const base = result.bare + result.plain;
      rows.push([
        `${files} files`,
        ms(base),
        ...[result.streamed, result.unstreamed].map((value) => `${ms(value)} (${times(value, base)})`),
      ]);
    } finally {
      await box.close();
    }
  }
  table("Worktrees", [["", "`git worktree add` and a bare Pi start", "A worktree call", "Not streamed"], ...rows]);
}

export async function agents() {
  const counts = [0, 400, 2000];
  const boxes = await Promise.all(counts.map(() => benchBox()));
  try {
    const measures = { bare: () => startTime(boxes[0], BARE) };
    for (const [index, box] of boxes.entries()) {
      for (let n = 1; n < counts[index]; n++) {
        const head = `name: expert-${n}\ndescription: ${`Use when: topic ${n} comes up. `.repeat(66)}\ntools: ${n % 4 ? "Read, Grep, WebFetch" : "[Read, Grep]"}\nmodel: sonnet`;
        box.write(
          `${box.agentDir}/agents/group-${n % 20}/expert-${n}.md`,
          `---\n${head}\n---\n${"Instructions.\n".repeat(400)}`,
        );
      }
      const pi = box.start();
      const firstPrompt = async () => {
        const fresh = box.start();
        await fresh.send("get_state");
        return untilRequest(box, fresh).finally(() => fresh.quit());
      };
      const delegation = () => {
        const work = tasks(box, 1);
        return overhead(
          box,
          (text) => pi.prompt(text),
          { ...delegate({ agent: "explore", prompt: work[0].prompt }), rate: RATE },
          work,
        );
      };
      const kinds = {
        start: () => startTime(box),
        first: firstPrompt,
        turn: () => untilRequest(box, pi),
        call: delegation,
      };
      for (const [kind, measure] of Object.entries(kinds)) measures[`${kind} ${index}`] = measure;
    }
    const result = await compare(measures);
    const added = (kind, index) => ms(result[`${kind} ${index}`] - result[`${kind} 0`]);
    table(`Agent files, against one agent (bare Pi start: ${ms(result.bare)})`, [
      ["", "Added to Pi's start", "To the first prompt", "To a later prompt", "To a call"],
      ...[1, 2].map((index) => [
        `${counts[index]} files`,
        ...["start", "first", "turn", "call"].map((kind) => added(kind, index)),
      ]),
    ]);
  } finally {
    for (const box of boxes) await box.close();
  }
}

/** From a prompt to the model's request for it. */
async function untilRequest(box, pi) {
  let arrived;
  const start = performance.now();
  await pi.prompt(
    box.model.script(({ at }) => {
      arrived = at;
      return "ok";
    }),
  );
  return arrived - start;
}
