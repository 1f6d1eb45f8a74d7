import { describe, expect } from "vitest";
import { call, delegate } from "../support/model.ts";
import { test } from "../support/test.ts";

const warningsIn = (request) =>
  request.users.filter((text) => text.includes("Wrap up")).map((text) => text.split(".")[0]);

describe("limits", () => {
  async function run(box, fields, steps) {
    box.agent("limited", fields);
    const prompt = box.model.script(...steps);
    const pi = box.start();
    const [snapshot] = (await pi.delegate({ agent: "limited", prompt })).details.runs;
    return { ...snapshot, pi, requests: box.model.requestsFor(prompt) };
  }
  const work = (turns) => Array(turns).fill(call("read", { path: "x" }));

  test("an answer on the last turn succeeds, after one warning for limits that fall together", async ({ box }) => {
    const { outcome, requests } = await run(box, "maxTurns: 5\nmaxCost: 0.049", [...work(4), "Just in time"]);
    expect(outcome).toBe("completed");
    expect(requests.map(warningsIn)).toEqual([[], [], [], [], ["You are running out of turns and budget"]]);
  });

  test.for([
    ["maxTurns: 3", "turn_limit", "Reached its limit of 3 turns."],
    ["maxCost: 0.025", "cost_limit", "Reached its limit of $0.025."],
  ])("%s sends no request beyond it, and a follow-up starts afresh", async ([fields, outcome, cause], { box }) => {
    const result = await run(box, fields, work(9));
    expect(result).toMatchObject({ outcome, cause, turns: 3 });
    expect(result.requests).toHaveLength(3);
    const message = box.model.script(...work(1), "Finished");
    expect(await result.pi.control({ action: "message", id: result.id, message })).toMatchObject({
      outcome: "completed",
    });
  });

  test("what a child's own children cost counts against it", async ({ box }) => {
    const nested = delegate({ agent: "explore", prompt: box.model.script(...work(3), "leaf") });
    const { outcome, requests } = await run(box, "maxCost: 0.04", [nested, "never"]);
    expect([outcome, requests.length]).toEqual(["cost_limit", 1]);
  });

  test.for([
    ["many turns", "", 2],
    ["one turn", "maxTurns: 1", 8],
  ])(
    "maxCost bounds a whole tree of children with %s each, but for one reply a running child",
    async ([, fields, count], { box }) => {
      box.configure({ maxConcurrent: 2 });
      box.agent("leaf", fields);
      const calls = Array(count).fill({ agent: "leaf", prompt: box.model.script(...work(fields ? 0 : 20), "leaf") });
      const { outcome, cost } = await run(box, "maxCost: 0.03", [delegate(...calls), "never"]);
      expect(outcome).toBe("cost_limit");
      expect(cost).toBeLessThan(0.03 + 2 * 0.01);
    },
  );

  test("a child that is told that its time is low passes that on to its model, once", async ({ box }) => {
    // The command stands for the parent's clock, which has a test of its own.
    const clock = `export default (pi) => pi.on("tool_call", () => void pi.sendUserMessage('/subagent-time-low', { expandPromptTemplates: true }));`;
    box.write("clock.ts", clock);
    const { requests } = await run(box, `extensions: ${box.cwd}/clock.ts`, [...work(3), "Wrapped up"]);
    expect(warningsIn(requests.at(-1))).toEqual(["You are running out of time"]);
  });
});
