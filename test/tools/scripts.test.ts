import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, call, gate } from "../support/model.ts";
import { ROOT } from "../support/pi.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

const withScripts = (box) => box.start(["--tools", "+codemode"]);
const textOf = ({ content }) => content.map(({ text }) => text).join("\n");
const run = async (pi, code) => textOf(await pi.tool("codemode", { code }));
const EXAMPLES = [...readFileSync(join(ROOT, "docs/scripts.md"), "utf8").matchAll(/```js\n(.*?)```/gs)].map(
  ([, code]) => code,
);
const result = (args) => call("subagent_result", args);

describe("a script", () => {
  test("gets whole outputs, typed data and failures as values, and ids for the background", async ({ box }) => {
    const calls = [
      { agent: "general", name: "long", prompt: box.model.script("x".repeat(100_000)) },
      { agent: "general", schema: { type: "object" }, prompt: box.model.script(result({ n: 1 })) },
      { agent: "general", prompt: box.model.script({ status: 400, text: "No" }) },
    ];
    const text = await run(
      withScripts(box),
      `const { runs: [long, typed, failed] } = await tools.subagent({ calls: ${JSON.stringify(calls)} });
       const { runs: [later] } = await tools.subagent({ background: true, calls: [{ agent: "general", prompt: "x" }] });
       return JSON.stringify([long.name, long.output.length, long.model, long.cost, typed.data, failed.outcome, failed.cause, later.id.length]);`,
    );
    expect(text).toContain('["long",100000,"scripted/main",0.01,{"n":1},"failed","No (400)",7]');
  });

  test("that has no items starts no run", async ({ box }) => {
    const code =
      'return JSON.stringify(await tools.subagent({ calls: [{ agent: "general", items: [], prompt: "Fix {item}" }] }));';
    expect(await run(withScripts(box), code)).toContain('{"runs":[]}');
  });

  test("that Escape cuts short leaves the ids of what had finished", async ({ box }) => {
    const stuck = gate("never");
    const prompts = [box.model.script("Found it."), box.model.script(stuck)];
    const pi = withScripts(box);
    const pending = run(
      pi,
      `for (const prompt of ${JSON.stringify(prompts)}) await tools.subagent({ calls: [{ agent: "general", prompt }] });`,
    );
    await stuck.reached;
    await pi.send("abort");
    await pending;
    await until(() => box.children().length === 0);
    await pi.prompt("What did you find?");
    const [, id] = /\[1: general id=(\w+)\] completed\n\[2: general id=\w+\] (stopped|not finished)/.exec(
      box.model.requests.at(-1).results.at(-1),
    );
    expect((await pi.control({ action: "observe", id })).output).toBe("Found it.");
  });
});

describe("the manual's script", () => {
  test("audits, and reports only what a second agent confirms", async ({ box }) => {
    box.repository({ "src/a.ts": "", "src/b.ts": "" });
    box.model.on("Audit src/a.ts", result({ findings: ["real", "imagined"] }));
    box.model.on("Audit src/b.ts", result({ findings: [] }));
    box.model.on("Try to refute", ({ last }) => result({ confirmed: last.includes("real") }));
    expect(await run(withScripts(box), EXAMPLES[0])).toContain('{"confirmed":["src/a.ts: real"],"unchecked":[]}');
  });

  test("implements and reviews until the review passes", async ({ box }) => {
    box.repository();
    box.model.on("Add a --quiet flag", bash("echo draft > flag; git add .; git commit -qm Draft"));
    box.model.on("Fix these", bash("echo final > flag; git commit -qam Final"));
    box.model.on("Review the commits", call("read", { path: "flag" }), ({ last }) =>
      result({ problems: last.includes("final") ? [] : ["It is a draft."] }),
    );
    const [, branch] = /Passed in round 2.* (subagent\/[\w-]+)/.exec(await run(withScripts(box), EXAMPLES[1]));
    expect(box.git("show", `${branch}:flag`)).toBe("final");
  });
});
