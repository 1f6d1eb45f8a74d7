import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, delegate } from "../support/model.ts";
import { probe } from "../support/probe.ts";
import { test } from "../support/test.ts";

function withModels(box, ...ids) {
  const { apiKey: _, ...keyless } = box.provider(["locked"]);
  box.write(join(box.agentDir, "models.json"), { providers: { scripted: box.provider(["main", ...ids]), keyless } });
}

test.for([
  [[], { enabledModels: ["main", "small"] }],
  [["--models", "main,small"], {}],
])("a model that a model picks is enabled, or an alias (%#)", async ([args, settings], { box }) => {
  withModels(box, "small", "costly", "mine");
  box.configure({ models: { cheap: "scripted/mine" } }, settings);
  box.agent("pinned", "model: scripted/costly");
  const pi = box.start(args);
  const used = async (fields) => (await probe(box, pi, fields)).model;
  expect([await used({ model: "small" }), await used({ model: "cheap" }), await used({ agent: "pinned" })]).toEqual([
    "small",
    "mine",
    "costly",
  ]);
  const costly = { agent: "reviewer", model: "scripted/costly", prompt: "x" };
  const nested = await probe(box, pi, {}, delegate(costly), ({ last }) => last);
  for (const { text } of [await pi.delegate(costly), nested])
    expect(text).toContain("is not among the user's enabled models");
});

test("a class that is not defined gets the user one notice", async ({ box }) => {
  const pi = box.start();
  for (const fields of [{ agent: "explore" }, { model: "fast" }])
    expect((await probe(box, pi, fields)).model).toBe("main");
  expect(pi.notices).toEqual([expect.stringContaining('{"subagent":{"models":{"fast":"provider/id"}}}')]);
  box.configure({ models: { fast: "scripted/small" } });
  const defined = box.start();
  expect([(await probe(box, defined, { agent: "explore" })).model, defined.notices]).toEqual(["small", []]);
});

test("a vendor's model without a provider is its family's, or else the parent's", async ({ box }) => {
  withModels(box, "claude-sonnet-4-6");
  const pi = box.start();
  const run = (model) => box.agent("foreign", `model: ${model}`) && probe(box, pi, { agent: "foreign" });
  expect((await run("claude-sonnet-4-20250514")).model).toBe("claude-sonnet-4-6");
  expect(await run("GPT-4.1")).toMatchObject({
    model: "main",
    text: expect.stringContaining("the parent's model was used"),
  });
  expect((await run("nobody/claude-sonnet-4")).text).toContain("Unknown model");
});

describe("a list of models", () => {
  test.for([
    [429, "Rate limit reached"],
    [402, "You exceeded your current quota"],
    [401, "Incorrect API key"],
  ])("goes on with the next after %i, and repeats no tool call", async ([status, text], { box }) => {
    box.configure(
      { models: { any: ["keyless/locked", "scripted/main", "scripted/small"] } },
      { retry: { enabled: true, maxRetries: 1, baseDelayMs: 1, provider: { maxRetries: 0 } } },
    );
    withModels(box, "small");
    const second = ({ model, results }) => (model === "main" ? { status, text } : `${model} saw ${results.length}`);
    const result = await probe(box, box.start(), { model: "any" }, bash("echo x >> calls"), second);
    expect(result.text).toContain("completed:\nsmall saw 1\n");
    expect(result.text).toContain('No "keyless/locked" model has credentials');
    expect(result.text).toContain(`scripted/main failed (${text} (${status})), so it went on with scripted/small.`);
    expect(box.read("calls")).toBe("x\n");
  });

  test("is not tried after another kind of error, and ends with the last one's", async ({ box }) => {
    box.agent("two", "model: [scripted/main, scripted/small]");
    const pi = box.start();
    const failing = (status) => probe(box, pi, { agent: "two" }, ({ model }) => ({ status, text: `${model} says no` }));
    expect((await failing(400)).text).toContain("failed:\nmain says no (400)");
    expect((await failing(402)).text).toContain("failed:\nsmall says no (402)");
  });
});
