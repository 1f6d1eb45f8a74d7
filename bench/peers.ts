import { call, delegate } from "../test/support/model.ts";
import { until } from "../test/support/sandbox.ts";
import { CONTENDERS, EXAMPLE, installPeers, OTHER_EXTENSIONS, OURS } from "./contenders.ts";
import {
  benchBox,
  bigSession,
  compare,
  ms,
  overhead,
  RATE,
  ROUNDS,
  residentSize,
  settle,
  startTime,
  table,
  tasks,
  times,
} from "./measure.ts";

const NAMES = Object.keys(CONTENDERS);
/** Calls take these in turn, so that no two in a row have the same agent, model and tools. */
const AGENTS = {
  worker: "",
  reader: "model: scripted/small\ntools: read, grep",
  shell: "model: scripted/main\ntools: bash",
};

const fraction = (value, base) =>
  `${ms(value)} (${value < base / 2 ? `1/${(base / value).toFixed(1)}` : times(value, base)})`;

export async function peers() {
  installPeers();
  const crowded = await withContenders(OTHER_EXTENSIONS, ({ each, calls }) =>
    compare(each(calls(1, { varied: true }))),
  );
  await withContenders([], async (contest) => {
    const { boxes, each, calls, pis } = contest;
    const columns = {
      "1 call, streamed": await compare(each(calls(1, { rate: RATE })), ROUNDS * 2),
      "8 calls, streamed": await compare(each(calls(8, { rate: RATE })), Math.min(ROUNDS, 3)),
      "1 call, not streamed": await compare(each(calls(1, { varied: true })), ROUNDS * 2),
      "60 characters, streamed": await compare(each(calls(1, { varied: true, rate: RATE, length: 60 }))),
      "Not streamed, five other extensions": crowded,
      "A session's first call, not streamed": await compare(each(firstCall), 5),
    };
    table("Beside the peers", [
      ["", ...NAMES],
      ...Object.entries(columns).map(([title, result]) => [
        title,
        ...NAMES.map((name) => (name === EXAMPLE ? ms(result[name]) : fraction(result[name], result[EXAMPLE]))),
      ]),
    ]);
    const withBare = ["bare", ...NAMES];
    const start = await compare(
      each((box) => startTime(box), withBare),
      ROUNDS * 3,
    );
    const size = await compare(
      each((box, name) => requestSize(box, pis[name]), withBare),
      1,
    );
    table(`What being installed costs (bare Pi starts in ${ms(start.bare)})`, [
      ["", ...NAMES],
      ["Pi's start", ...NAMES.map((name) => times(start[name], start.bare))],
      ["Characters added to each request", ...NAMES.map((name) => size[name] - size.bare)],
    ]);
    table("pi-subagent alone", [
      ["", "Measured", "Against"],
      ...(await ownCalls(contest)),
      ...(await memory(boxes, pis[OURS])),
    ]);
  });
}

async function withContenders(otherPackages, use) {
  const boxes = { bare: await benchBox({ pi: { packages: [] } }) };
  for (const name of NAMES) {
    const box = await benchBox({ pi: { packages: [CONTENDERS[name].path, ...otherPackages] } });
    for (const [agent, fields] of Object.entries(AGENTS).slice(1)) box.agent(agent, `name: ${agent}\n${fields}`);
    boxes[name] = box;
  }
  const pis = Object.fromEntries(Object.entries(boxes).map(([name, box]) => [name, box.start()]));
  const each = (measure, among = NAMES) =>
    Object.fromEntries(among.map((name) => [name, () => measure(boxes[name], name)]));
  const calls = (count, { rate, length, varied } = {}) => {
    const made = Object.fromEntries(NAMES.map((name) => [name, 0]));
    return (box, name) => {
      const work = tasks(box, count, length);
      const agent = Object.keys(AGENTS)[varied ? made[name]++ % 3 : 0];
      const reply = CONTENDERS[name].reply(
        work.map(({ prompt }) => prompt),
        { agent },
      );
      return overhead(box, (text) => pis[name].prompt(text), { ...reply, rate }, work);
    };
  };
  try {
    return await use({ boxes, pis, each, calls });
  } finally {
    for (const box of Object.values(boxes)) await box.close();
  }
}

/** The model thinks for half a second, in which an extension may load its code. */
async function firstCall(box, name) {
  const pi = box.start();
  const work = tasks(box, 1);
  const reply = { ...CONTENDERS[name].reply([work[0].prompt]), thinkingMs: 500 };
  return overhead(box, (text) => pi.prompt(text), reply, work).finally(() => pi.quit());
}

async function ownCalls({ boxes, pis, each, calls }) {
  const box = boxes[OURS];
  const ownCall = (pi, fields, rate) => () => {
    const work = tasks(box, 1);
    return overhead(
      box,
      (text) => pi.prompt(text),
      { ...delegate({ agent: "worker", ...fields, prompt: work[0].prompt }), rate },
      work,
    );
  };
  /** From the end of the tool call to the request that has the result. */
  const background = async () => {
    const [{ prompt, answer }] = tasks(box, 1);
    const heard = Promise.withResolvers();
    const listen = ({ last, at }) => (last.includes(answer) && heard.resolve(at)) || "ok";
    let sent;
    const onSent = (at) => {
      sent = at;
    };
    await pis[OURS].prompt(
      box.model.script({ ...CONTENDERS[OURS].reply([prompt], { background: true }), onSent }, listen, listen),
    );
    const time = (await heard.promise) - sent;
    await settle(box);
    return time;
  };
  const large = box.start(bigSession(box, 5));
  const result = await compare({
    ...each(calls(1), [EXAMPLE]),
    "Background, not streamed, until the result is read": background,
    "Named follow-up, streamed": ownCall(pis[OURS], { session: "talk" }, RATE),
    "Named follow-up, not streamed": ownCall(pis[OURS], { session: "talk" }),
    "Parent context of 5 MB, streamed": ownCall(large, { initialContext: "parent" }, RATE),
    "Pi's own `read` in that session": () =>
      overhead(box, (text) => large.prompt(text), call("read", { path: "a.txt" }), []),
  });
  await large.quit();
  const { [EXAMPLE]: base, ...own } = result;
  return Object.entries(own).map(([title, value]) => [title, fraction(value, base), `1 call of ${EXAMPLE}`]);
}

async function memory(boxes, parent) {
  const rows = [];
  for (const request of [2, 10]) {
    const { bare, child } = await compare(
      { bare: () => memoryOf(boxes.bare, request), child: () => memoryOf(boxes[OURS], request, parent) },
      5,
    );
    rows.push([
      `A child's memory at request ${request}`,
      `${child.toFixed(0)} MB (${times(child, bare)})`,
      "bare RPC Pi",
    ]);
  }
  return rows;
}

async function requestSize(box, pi) {
  let size;
  await pi.prompt(
    box.model.script(({ body, system }) => {
      size = system.length + JSON.stringify(body.tools).length;
      return "ok";
    }),
  );
  return size;
}

/** The resident size of a bare Pi, or of `parent`'s child, as it sends that request. */
async function memoryOf(box, request, parent) {
  const pi = parent ?? box.start();
  let size;
  const prompt = box.model.script(...Array(request - 1).fill(call("read", { path: "a.txt" })), () => {
    size = residentSize(parent ? box.children().at(-1).pid : pi.process.pid);
    return "ok";
  });
  await pi.prompt(parent ? box.model.script(delegate({ agent: "worker", prompt })) : prompt);
  if (parent) await until(() => box.processes().length === 0).then(() => settle(box));
  else await pi.quit();
  return size;
}
