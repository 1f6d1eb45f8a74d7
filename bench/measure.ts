import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createSandbox } from "../test/support/sandbox.ts";

/** Characters a second at which the scripted model writes a tool call. */
export const RATE = 400;
export const BARE = ["--no-extensions"];
export const ROUNDS = Number(process.env.ROUNDS ?? 5);

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const ms = (value) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
export const times = (value, base) => `${(value / base).toFixed(2)}×`;

export function table(title, rows) {
  const lines = [rows[0], rows[0].map(() => "---"), ...rows.slice(1)].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n\n${lines.join("\n")}`);
}

/** Medians of several measures, taken in turns so that a slow moment hits them all. The first round warms caches. */
export async function compare(measures, rounds = ROUNDS) {
  const samples = Object.keys(measures).map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, measure] of Object.values(measures).entries()) {
      const value = await measure();
      if (round > 0) samples[index].push(value);
    }
  }
  return Object.fromEntries(Object.keys(measures).map((name, index) => [name, median(samples[index])]));
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A sandbox in a git repository, with one agent of the user's beside any built-in ones. */
export async function benchBox(options = {}) {
  const box = await createSandbox({ record: false, ...options });
  box.repository();
  box.write(
    `${box.agentDir}/agents/worker.md`,
    "---\nname: worker\ndescription: Does any task that it is given.\n---\nDo the task.\n",
  );
  return box;
}

/** From the spawn to Pi's first RPC reply. */
export async function startTime(box, args = [], options = {}) {
  let pi;
  const time = await timed(() => {
    pi = box.start(args, options);
    return pi.send("get_state");
  });
  await pi.quit();
  return time;
}

/** Prompts of `length` characters for children that answer at once, and the answers to look for. */
export function tasks(box, count, length = 600, before = async () => {}) {
  return Array.from({ length: count }, () => {
    const answer = `answer-${crypto.randomUUID()}`;
    return { answer, prompt: box.model.script(() => before().then(() => answer)).padEnd(length, " Look closely.") };
  });
}

/** From the end of the main model's `reply` to its next request, which must hold every answer. */
export async function overhead(box, submit, reply, expected) {
  const next = Promise.withResolvers();
  let sent;
  const onSent = (at) => {
    sent = at;
  };
  const onNext = ({ at, results }) => {
    next.resolve({ at, text: results.slice(-reply.calls.length).join("\n") });
    return "ok";
  };
  await submit(box.model.script(() => sleep(reply.thinkingMs ?? 0, { ...reply, onSent }), onNext));
  const { at, text } = await next.promise;
  if (!expected.every(({ answer }) => text.includes(answer))) throw new Error(`An answer is missing from:\n${text}`);
  await settle(box, expected.length);
  return at - sent;
}

/** Megabytes. */
export function residentSize(pid) {
  return Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" })) / 1024;
}

/** Writes a saved session of about `megabytes`, and returns the arguments that open it. */
export function bigSession(box, megabytes) {
  const timestamp = new Date().toISOString();
  const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 2, cost: { total: 0 } };
  const content = [{ type: "text", text: "Some earlier talk. ".repeat(260) }];
  const entries = Array.from({ length: megabytes * 200 }, (_, n) => {
    const reply = {
      role: "assistant",
      api: "openai-completions",
      provider: "scripted",
      model: "main",
      stopReason: "stop",
      usage,
    };
    return {
      type: "message",
      id: `e${n}`,
      parentId: n ? `e${n - 1}` : null,
      timestamp,
      message: { ...(n % 2 ? reply : { role: "user" }), content, timestamp: 0 },
    };
  });
  const header = { type: "session", version: 3, id: crypto.randomUUID(), timestamp, cwd: box.cwd };
  return [
    "--session",
    box.write(
      `${box.root}/big/${header.id}.jsonl`,
      [header, ...entries].map((entry) => `${JSON.stringify(entry)}\n`).join(""),
    ),
  ];
}

/** A process's own time, and that of the children that it has waited for. */
export function processorSeconds(pid) {
  const [user, system, childUser, childSystem] = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/.*\) /, "")
    .split(" ")
    .slice(11, 15)
    .map(Number);
  return { own: (user + system) / 100, children: (childUser + childSystem) / 100 };
}

/** Waits until children have exited and the spare has booted, as a model's next turn would. Both would slow the next measure. */
export async function settle(box, children = 1) {
  await sleep(250 + 60 * children);
  for (const { pid } of box.waiting()) {
    const used = () => existsSync(`/proc/${pid}`) && processorSeconds(pid).own;
    for (let before; before !== used(); await sleep(150)) before = used();
  }
}
