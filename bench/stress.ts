// `npm run stress [-- runs [seed]]`: mixed runs on real Pi, with faults, checked against what each must report.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { bash, call, delegate } from "../test/support/model.ts";
import { createSandbox, signal, until } from "../test/support/sandbox.ts";

const [RUNS = 1000, SEED = 1] = process.argv.slice(2).map(Number);
const LIMITS = "inactivityTimeout: 20\nmaxTurns: 4";
/** A child that waits for its own background work ends a turn with this, which is then part of its answer. */
const WAITING = /Waiting\.\n\n/g;
const SPENDERS = 2;
const tally = {};
let started = 0;

function seeded(seed) {
  let state = seed;
  return (below) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % below;
  };
}

/** A call, and a pattern for its outcome followed by its output or cause. */
function task(model, random, depth = 1) {
  started++;
  const answer = `answer-${started}`;
  const soon = (command) => bash(`sleep 0.${random(4)}${random(10)}; ${command}; sleep 600`);
  const plain = (expected, ...steps) => ({ agent: `level-${depth}`, prompt: model.script(...steps), expected });
  const relay = ({ last }) => `${answer} ${/\] (\w+):\n(.*)/.exec(last.replace(WAITING, ""))?.slice(1).join(" ")}`;
  const roll = random(100);
  if (roll < 8) return plain("failed The child was killed by SIGKILL", soon("kill -KILL $PPID"));
  if (roll < 11) return plain("failed The child exited with code 143", soon("kill -TERM $PPID"));
  if (roll < 13 && depth === 1) return plain("inactive No activity", soon("kill -STOP $PPID"));
  if (roll < 19)
    return plain(`failed ${answer} \\(400\\)`, call("read", { path: "a.txt" }), { status: 400, text: answer });
  if (roll < 22) return plain("failed The answer was cut off", { text: answer, finish: "length" });
  if (roll < 25) return plain("turn_limit Reached", ...Array(9).fill(call("read", { path: "a.txt" })));
  if (roll < 28 && depth < 3) {
    started++;
    const killer = { agent: `level-${depth + 1}`, prompt: model.script(soon("kill -KILL $(ps -o ppid= -p $PPID)")) };
    return plain("failed The child was killed by SIGKILL", delegate(killer), relay);
  }
  if (roll < 20 + 25 * depth && depth < 3) {
    const { expected, ...inner } = task(model, random, depth + 1);
    const steps = random(3)
      ? [delegate(inner), relay]
      : [
          call("subagent", { background: true, calls: [inner] }),
          (request) => (request.last.startsWith("Result") ? relay(request) : "Waiting."),
          relay,
        ];
    return plain(`completed ${answer} ${expected.replace(/^turn_limit/, "failed")}`, ...steps);
  }
  if (roll >= 84 && roll < 88 && depth === 1) {
    const reply = ({ model: id }) => (id === "main" ? { status: 402, text: "Out of quota" } : answer);
    return { ...plain(`completed ${answer}$`, bash("true"), reply), model: "both" };
  }
  if (roll >= 80 && roll < 84 && depth === 1) {
    started += SPENDERS;
    const spender = { agent: "spender", prompt: model.script(...Array(30).fill(call("read", { path: "a.txt" }))) };
    const boss = plain("cost_limit Reached its limit of \\$0.05", delegate(...Array(SPENDERS).fill(spender)), relay);
    return { ...boss, agent: "frugal" };
  }
  if (roll >= 76 && roll < 80 && depth === 1) {
    const typed = plain(`completed \\{"answer":"${answer}"\\}$`, "Prose first.", call("subagent_result", { answer }));
    return { ...typed, schema: '{"type":"object"}' };
  }
  if (roll >= 72 && roll < 76 && depth === 1)
    return { ...plain(`completed ${answer}$`, answer), initialContext: "parent" };
  const completed = plain(`completed ${answer}$`, bash("true"), answer);
  return depth === 1 && roll > 90 ? { ...completed, agent: "isolated" } : completed;
}

/** One tool call of 1 to 6 runs. In a storm, any child may also be killed or frozen from outside at any moment. */
async function batch(box, pi, random, { storm, excuse }) {
  const [chain, background] = [random(5) === 0, random(3) === 0];
  const tasks = Array.from({ length: 1 + random(6) }, () => task(box.model, random));
  const calls = tasks.map(({ expected: _, prompt, ...rest }, index) => ({
    ...rest,
    session: random(4) ? undefined : `talk-${index}`,
    prompt,
  }));
  const strike =
    storm &&
    sleep(random(1500)).then(() =>
      [...box.children(), ...box.waiting()]
        .slice(0, 1 + random(2))
        .map(({ pid }) => signal(pid, random(4) ? "SIGKILL" : "SIGSTOP")),
    );
  const from = pi.events.length;
  const result = await pi.tool("subagent", { chain, background, calls }, { rate: random(2) ? 2000 : undefined });
  const ids = result.details.runs.map(({ id }) => id);
  const since = () => pi.events.slice(from);
  const reported = () =>
    since().flatMap(({ type, message }) =>
      type === "message_end" && message.role === "custom" ? message.details : [],
    );
  if (background) await until(() => reported().length >= ids.length, 300);
  await strike;
  assert.deepEqual(reported().sort(), background ? ids.toSorted() : [], "each result arrives once");

  const ended = [...since().flatMap(({ entry }) => entry?.data?.runs ?? []), ...result.details.runs].filter(
    ({ status }) => status === "idle",
  );
  let broken = false;
  for (const [index, id] of ids.entries()) {
    const { outcome, cause, output, cost } = ended.findLast((run) => run.id === id);
    const got = `${outcome} ${cause ?? output.replace(WAITING, "")}`;
    // The limit is $0.05, and each running child may overshoot it by one reply.
    if (tasks[index].agent === "frugal") assert.ok(cost < 0.055 + SPENDERS * 0.01, `a tree spent $${cost}`);
    const expected = chain && broken ? "skipped" : tasks[index].expected;
    const excused = (storm && /killed by SIGKILL|No activity|did not start within/.test(got)) || excuse?.test(got);
    assert.ok(new RegExp(`^${expected}`).test(got) || excused, `expected "${expected}", got "${got}"`);
    broken ||= outcome !== "completed";
    tally[outcome] = (tally[outcome] ?? 0) + 1;
  }
}

/** Sends a message to a background run at any moment of its life. The child must read it once, and both answers arrive. */
async function steered(box, pi, random) {
  const [report, reply] = [`report-${++started}`, `reply-${started}`];
  let [heard, reports] = [0, 0];
  const message = box.model.script(() => ++heard && reply);
  const from = pi.events.length;
  const prompt = box.model.script(bash(`sleep 0.${random(3)}`), () => ++reports && { text: report, rate: 50 });
  const { details } = await pi.tool("subagent", { background: true, calls: [{ agent: "level-1", prompt }] });
  await sleep(random(1500));
  await pi.tool("subagent_control", { action: "message", id: details.runs[0].id, message });
  const results = () =>
    pi.events
      .slice(from)
      .flatMap(({ type, message }) => (type === "message_end" && message.role === "custom" ? message.content : []));
  await until(() => results().join().includes(reply), 300);
  const times = (text) => results().join().split(text).length - 1;
  assert.deepEqual([heard, times(reply), times("] completed:")], [1, 1, results().length]);
  assert.equal(times(report), reports, "a report that was written arrives");
  tally.steered = (tally.steered ?? 0) + 1;
}

async function lane(number, isOver, { spoil, excuse } = {}) {
  const box = await createSandbox({
    record: false,
    settings: { models: { both: ["scripted/main", "scripted/small"] } },
  });
  let restore;
  try {
    box.repository();
    for (const depth of [1, 2, 3]) box.agent(`level-${depth}`, LIMITS);
    box.agent("isolated", `${LIMITS}\nisolation: worktree`);
    box.agent("frugal", "maxCost: 0.05\ninactivityTimeout: 20");
    box.agent("spender", "inactivityTimeout: 20");
    restore = spoil?.(box);
    if (spoil && !restore) return;
    const random = seeded(SEED * 7919 + number * 104_729);
    const pi = box.start();
    const descriptors = () => (process.platform === "linux" ? readdirSync(`/proc/${pi.process.pid}/fd`).length : 0);
    await pi.delegate({ agent: "isolated", session: "first", prompt: "Hello" });
    await until(() => box.processes().length === 0);
    // A spare child has three pipes, and its tether one.
    const before = descriptors() + (box.waiting().length > 0 ? 0 : 4);
    while (!isOver()) {
      if (!spoil && random(4) === 0) await steered(box, pi, random);
      else await batch(box, pi, random, { storm: random(6) === 0, excuse });
    }

    await until(() => box.processes().length === 0);
    await until(() => descriptors() <= before);
    await pi.quit();
    assert.deepEqual([pi.stderr, pi.events.filter(({ type }) => type === "extension_error")], ["", []]);
    assert.deepEqual(
      [box.temporary(), box.files(box.agentDir, /\.(owner|draft|cost)$|jsonl\.lock$/), box.git("branch")],
      [[], [], "* main"],
    );
  } finally {
    restore?.();
    await box.close();
  }
}

/** Puts a small file system over the sandbox's temporary folder, which needs root. */
function mounted(kind, prepare) {
  return (box) => {
    const cache = readlinkSync(join(box.tmp, "jiti"));
    if (spawnSync("mount", ["-t", "tmpfs", "-o", "size=64k", "tmpfs", box.tmp]).status !== 0) {
      return void console.log(`Not run: a ${kind} temporary folder, which needs the right to mount.`);
    }
    symlinkSync(cache, join(box.tmp, "jiti"));
    prepare(box.tmp);
    return () => spawnSync("umount", ["--lazy", box.tmp]);
  };
}
const full = mounted("full", (tmp) => writeFileSync(join(tmp, "filler"), Buffer.alloc(64 * 1024)));
const readOnly = mounted("read-only", (tmp) => spawnSync("mount", ["-o", "remount,ro", tmp]));

/** Every lane gets to clear up before a failure is thrown. */
const together = (lanes) => Promise.allSettled(lanes).then(() => Promise.all(lanes));

const begun = Date.now();
await together([
  lane(1, () => started >= RUNS / 10, { spoil: full, excuse: /failed .*ENOSPC/ }),
  lane(2, () => started >= RUNS / 10, { spoil: readOnly, excuse: /failed .*EROFS/ }),
]);
await together([3, 4, 5].map((number) => lane(number, () => started >= RUNS)));
console.log(
  `${started} runs planned, nested ones included, with seed ${SEED}, in ${Math.round((Date.now() - begun) / 1000)} s. Outcomes at the top:`,
  tally,
);
console.log("Every status was true, every result arrived once, and nothing was left.");
