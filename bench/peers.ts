// This extension beside three others.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { call, delegate } from "../test/support/model.ts";
import { PI_PACKAGE, ROOT } from "../test/support/pi.ts";
import { until } from "../test/support/sandbox.ts";
import {
  benchBox,
  bigSession,
  compare,
  ms,
  overhead,
  RATE,
  ROUNDS,
  residentSize,
  startTime,
  table,
  tasks,
  times,
} from "./measure.ts";

const PEERS = join(tmpdir(), "bench-pi-subagent-peers");
const VERSIONS = ["pi-subagents@0.88.1", "@tintinweb/pi-subagents@0.19.0"];
const EXAMPLE = "Pi's example";

const asTasks = (prompts) => prompts.map((task) => ({ agent: "worker", task }));
const CONTENDERS = {
  "pi-subagent": {
    path: ROOT,
    reply: (prompts) => delegate(...prompts.map((prompt) => ({ agent: "worker", prompt }))),
  },
  [EXAMPLE]: {
    path: join(PI_PACKAGE, "examples/extensions/subagent/index.ts"),
    reply: (prompts) => call("subagent", prompts.length > 1 ? { tasks: asTasks(prompts) } : asTasks(prompts)[0]),
  },
  "pi-subagents": {
    path: join(PEERS, "node_modules/pi-subagents"),
    reply: (prompts) =>
      call("subagent", {
        async: false,
        ...(prompts.length > 1 ? { workflow: "parallel", args: { tasks: asTasks(prompts) } } : asTasks(prompts)[0]),
      }),
  },
  "@tintinweb/pi-subagents": {
    path: join(PEERS, "node_modules/@tintinweb/pi-subagents"),
    reply: (prompts) => ({
      calls: prompts.map((prompt) => ({
        name: "Agent",
        args: { subagent_type: "worker", description: "Work", run_in_background: false, prompt },
      })),
    }),
  },
};

export async function peers() {
  mkdirSync(PEERS, { recursive: true });
  execFileSync("npm", [
    "install",
    "--prefix",
    PEERS,
    "--legacy-peer-deps",
    "--ignore-scripts",
    "--silent",
    ...VERSIONS,
  ]);
  const names = Object.keys(CONTENDERS);
  const boxes = { bare: await benchBox({ pi: { packages: [] } }) };
  for (const name of names) boxes[name] = await benchBox({ pi: { packages: [CONTENDERS[name].path] } });
  const each = (measure, among = names) =>
    Object.fromEntries(among.map((name) => [name, () => measure(boxes[name], name)]));
  const ours = boxes["pi-subagent"];

  try {
    const child = () => startTime(ours, ["-e", join(ROOT, "src/guest/guest.ts")], { env: { PI_SUBAGENT_DEPTH: "1" } });
    const start = await compare({ ...each((box) => startTime(box), ["bare", ...names]), child }, ROUNDS * 3);
    const pis = Object.fromEntries(Object.entries(boxes).map(([name, box]) => [name, box.start()]));
    const size = await compare(
      each((box, name) => requestSize(box, pis[name]), ["bare", ...names]),
      1,
    );
    const calls = (count, rate) => (box, name) => {
      const work = tasks(box, count);
      return overhead(
        box,
        (text) => pis[name].prompt(text),
        { ...CONTENDERS[name].reply(work.map(({ prompt }) => prompt)), rate },
        work,
      );
    };
    const ownCall = (pi, fields) => () => {
      const work = tasks(ours, 1);
      return overhead(
        ours,
        (text) => pi.prompt(text),
        { ...delegate({ agent: "worker", ...fields, prompt: work[0].prompt }), rate: RATE },
        work,
      );
    };
    const followUp = ownCall(pis["pi-subagent"], { session: "talk" });
    const one = await compare({ ...each(calls(1, RATE)), followUp }, ROUNDS * 2);
    const large = ours.start(bigSession(ours, 5));
    const context = await compare({
      ...each(calls(1, RATE), [EXAMPLE]),
      copied: ownCall(large, { initialContext: "parent" }),
      read: () => overhead(ours, (text) => large.prompt(text), call("read", { path: "a.txt" }), []),
    });
    const unstreamed = await compare(each(calls(1)));
    const eight = await compare(each(calls(8, RATE)), Math.min(ROUNDS, 3));

    const fraction = (value, base) =>
      `${ms(value)} (${value < base / 2 ? `1/${(base / value).toFixed(1)}` : times(value, base)})`;
    table("Beside the peers", [
      [
        "",
        "1 call",
        "8 calls",
        "1 call, not streamed",
        `Pi's start (bare: ${ms(start.bare)})`,
        "Added to each request",
      ],
      ...names.map((name) => [
        name,
        ...[one, eight, unstreamed].map((result) =>
          name === EXAMPLE ? ms(result[name]) : fraction(result[name], result[EXAMPLE]),
        ),
        times(start[name], start.bare),
        `${size[name] - size.bare} characters`,
      ]),
    ]);
    const memory = [];
    for (const request of [2, 10]) {
      const { bare, child } = await compare({
        bare: () => memoryOf(boxes.bare, request),
        child: () => memoryOf(ours, request, pis["pi-subagent"]),
      });
      memory.push([
        `A child's memory at request ${request}`,
        `${child.toFixed(0)} MB (${times(child, bare)})`,
        "bare RPC Pi",
      ]);
    }
    table("pi-subagent alone", [
      ["", "Measured", "Against"],
      ["Named follow-up", fraction(one.followUp, one[EXAMPLE]), `1 call of ${EXAMPLE}`],
      [
        "Parent context of 5 MB",
        fraction(context.copied, context[EXAMPLE]),
        `The same. Pi's own \`read\` takes ${ms(context.read)} in that session`,
      ],
      ["A child's start", times(start.child, start.bare), "bare Pi"],
      ...memory,
      ["Processes while idle", ours.processes().length, ""],
    ]);
  } finally {
    for (const box of Object.values(boxes)) await box.close();
  }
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

/** Of a bare Pi, or of `parent`'s child, as it sends that request. */
async function memoryOf(box, request, parent) {
  const pi = parent ?? box.start();
  let size;
  const prompt = box.model.script(...Array(request - 1).fill(call("read", { path: "a.txt" })), () => {
    size = residentSize(parent ? box.children().at(-1).pid : pi.process.pid);
    return "ok";
  });
  await pi.prompt(
    parent ? box.model.script({ ...delegate({ agent: "worker", prompt: prompt.padEnd(600) }), rate: RATE }) : prompt,
  );
  if (parent) await until(() => box.processes().length === 0);
  else await pi.quit();
  return size;
}
