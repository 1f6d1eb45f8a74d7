import * as fc from "fast-check";
import { expect } from "vitest";
import { FLOW, SUBAGENT } from "../../src/tools/schemas.ts";
import { isResult } from "../support/background.ts";
import { SEEDED, test } from "../support/test.ts";

test("all three tools take arguments as models send them", async ({ box }) => {
  box.repository();
  const pi = box.start();
  const filled = {
    agent: "general",
    name: "",
    model: "",
    timeout: 0,
    inactivityTimeout: 0,
    items: [],
    schema: "",
    prompt: "x",
  };
  const { details, text } = await pi.tool("subagent", { calls: JSON.stringify([filled]) });
  expect(text).toBe("1/1 succeeded\n\n[1: general] completed:\nok");
  const observed = await pi.control({
    action: "observe",
    id: details.runs[0].id,
    message: "",
    timeoutSeconds: 0,
    offset: 0,
    limit: 0,
  });
  expect(observed.output).toBe("ok");
  expect((await pi.tool("subagent_flow", { units: [], guidance: "Fix it", model: "" })).text).toContain(
    "No unit is blocked",
  );

  const delivered = pi.next(isResult);
  expect((await pi.delegate({ ...filled, background: true })).text).toContain("Started in the background");
  await delivered;
});

test("an unknown field is refused by name, in all three tools", async ({ box }) => {
  box.repository();
  const pi = box.start();
  const good = { agent: "general", prompt: box.model.script("ran") };
  const validation = [{ command: "true", cwd: "sub" }];
  for (const [tool, input, cause] of [
    [
      "subagent",
      { calls: [good, { ...good, readOnly: true }] },
      'Unknown field "readOnly" in calls[1]; the fields are agent, name,',
    ],
    ["subagent", { calls: [good], tools: ["read"] }, 'Unknown field "tools"; the fields are chain, background, calls.'],
    ["subagent", { calls: [good, { ...good, background: true }] }, '"background" applies to a whole request'],
    ["subagent_control", { action: "observe", wait: true }, 'Unknown field "wait"'],
    ["subagent_flow", { units: [{ id: "a", validation, prompt: good.prompt }] }, '"cwd" in units[0].validation[0]'],
  ]) {
    expect(await pi.tool(tool, input)).toMatchObject({ isError: true, text: expect.stringContaining(cause) });
  }
  expect(box.model.requestsFor(good.prompt)).toEqual([]);
});

test("blanks and JSON text change nothing, and text that looks like either stays text", async () => {
  const text = fc.constantFrom("a", "[]", '{"a":1}', "0");
  const call = fc.record(
    { agent: text, name: text, items: fc.array(text, { minLength: 1 }), prompt: text },
    { requiredKeys: ["agent", "prompt"], noNullPrototype: true },
  );
  const blanks = fc.dictionary(fc.constantFrom("name", "model", "timeout", "items"), fc.constantFrom("", null, 0, []));
  await fc.assert(
    fc.property(fc.array(call, { minLength: 1 }), blanks, fc.boolean(), (calls, blank, asText) => {
      const sloppy = calls.map((each) => ({ ...blank, ...each }));
      expect(SUBAGENT.prepareArguments({ calls: asText ? JSON.stringify(sloppy) : sloppy })).toEqual({ calls });
    }),
    SEEDED,
  );
  const units = [{ id: "a", validation: [{ command: "test", args: ["", "0", "[]"] }], prompt: "x" }];
  expect(FLOW.prepareArguments({ units })).toEqual({ units });
});

test("a value of the wrong kind that means nothing is absent, and never becomes text", () => {
  const prepared = (fields) => SUBAGENT.prepareArguments({ calls: [{ agent: "a", prompt: "p", ...fields }] }).calls[0];
  expect(prepared({ session: false, timeout: "0", name: "0" })).toEqual({ agent: "a", prompt: "p", name: "0" });
  expect(prepared({ prompt: null })).toEqual({ agent: "a" });
  expect(prepared({ prompt: "Audit {item}", items: [""] }).items).toEqual([]);
});
