import * as fc from "fast-check";
import { expect } from "vitest";
import { parseSchema } from "../../src/plan/schema.ts";
import { call, gate } from "../support/model.ts";
import { probe } from "../support/probe.ts";
import { SEEDED, test } from "../support/test.ts";

const VERDICT = { type: "object", properties: { ok: { type: "boolean" } }, required: ["ok"] };
const result = (args) => call("subagent_result", args);

test("a child answers through a tool that refuses what does not fit, and sends no further request", async ({ box }) => {
  const { text, prompt } = await probe(
    box,
    box.start(),
    { agent: "reviewer", schema: JSON.stringify(VERDICT) },
    result({ fine: 1 }),
    result({ ok: true }),
  );
  expect(text).toBe('1/1 succeeded\n\n[1: reviewer] completed:\n{"ok":true}');
  expect(box.model.requestsFor(prompt)).toHaveLength(2);
});

test("a schema may be of any type, and may refer to its own parts", async ({ box }) => {
  const schema = { type: "array", items: { $ref: "#/$defs/line" }, $defs: { line: { type: "integer", minimum: 1 } } };
  const { text } = await probe(box, box.start(), { schema }, result({ value: [0] }), result({ value: [3, 4] }));
  expect(text).toContain("completed:\n[3,4]");
});

test("prose gets one reminder, and then fails the run with its text", async ({ box }) => {
  const pi = box.start();
  expect((await probe(box, pi, { schema: VERDICT }, "It is fine.", result({ ok: true }))).text).toMatch(
    /completed:\n\{"ok":true\}$/,
  );
  const { text, prompt } = await probe(box, pi, { schema: VERDICT }, "It is fine.", "Really.", "Never asked.");
  expect(text).toContain(
    "failed:\nThe child gave no answer that fits the schema, even after a reminder.\nText so far:\nIt is fine.\n\nReally.",
  );
  expect(box.model.requestsFor(prompt)).toHaveLength(2);
});

test("a bad schema is refused before any child starts", async ({ box }) => {
  const pi = box.start();
  const good = { agent: "general", prompt: box.model.script("ran") };
  for (const [schema, cause] of [
    ["{type: object}", "JSON"],
    ['{"ok": "boolean"}', 'it has no "type"'],
    ['{"type":"object","properties":{"ok":"boolean"}}', '#/properties/ok is "boolean", where a schema belongs'],
    ['{"type":"list"}', "#/type must be one of object, array"],
    ['{"$ref":"#/$defs/gone"}', "must be a part of this schema"],
    ['{"type":"string","pattern":"("}', "Invalid regular expression"],
  ]) {
    const { text } = await pi.delegate(good, { ...good, schema });
    expect([text.startsWith('Call 2: "schema" is no valid JSON Schema'), text]).toEqual([
      true,
      expect.stringContaining(cause),
    ]);
  }
  expect(box.model.requestsFor(good.prompt)).toEqual([]);
});

test("any JSON is either taken as it is or refused with a cause", async () => {
  const key = fc.constantFrom("type", "properties", "items", "anyOf", "required", "$ref", "enum", "pattern", "a");
  const { node } = fc.letrec((tie) => ({
    node: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("object", "#", null, 1, true),
      fc.array(tie("node"), { maxLength: 2 }),
      fc.dictionary(key, tie("node"), { maxKeys: 3 }),
    ),
  }));
  await fc.assert(
    fc.property(node, (value) => {
      const text = JSON.stringify(value);
      try {
        return JSON.stringify(parseSchema(text)) === text;
      } catch ({ message }) {
        return /^"schema" is no valid JSON Schema: (#|it has no|Invalid regular)/.test(message);
      }
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});

test("a message after the answer makes it owed again, and a later question is answered in prose", async ({ box }) => {
  const pi = box.start();
  const answering = gate();
  const prompt = box.model.script({ ...result({ ok: true }), pause: answering });
  const { details } = await pi.tool("subagent", {
    background: true,
    calls: [{ agent: "general", schema: VERDICT, prompt }],
  });
  const [{ id }] = details.runs;
  await answering.reached;
  await pi.control({ action: "message", id, message: box.model.script("Then it is not.", result({ ok: false })) });
  answering.open();
  const ended = () => pi.control({ action: "observe", id, timeoutSeconds: 60 });
  expect((await ended()).output).toBe('{"ok":false}');
  await pi.control({ action: "message", id, message: box.model.script("Because.") });
  expect(await ended()).toMatchObject({ outcome: "completed", output: "Because." });
});

test("a value that Pi would change to fit the schema is refused, and one that it only respells is taken", async ({
  box,
}) => {
  const properties = {
    list: { type: "array", items: { type: "string" } },
    sure: { type: "boolean" },
    size: { type: "integer" },
  };
  const good = { list: "one", sure: "true", size: "3" };
  const bad = [{ list: null }, { list: '["x","y"]' }, { sure: null }, { size: null }, { size: 2.7 }];
  const prompt = box.model.script(...[...bad, {}].map((each) => call("subagent_result", { ...good, ...each })));
  const schema = { type: "object", properties, required: Object.keys(properties) };
  const { details } = await box.start().delegate({ agent: "general", schema, prompt });
  expect([details.runs[0].output, details.runs[0].failedTools]).toEqual(['{"list":["one"],"sure":true,"size":3}', 5]);
});

test("a child that answers through the tool waits for its background work", async ({ box }) => {
  const inner = { agent: "explore", prompt: box.model.script({ text: "Found.", rate: 10 }) };
  const steps = [call("subagent", { background: true, calls: [inner] }), call("subagent_result", { a: 1 })];
  const prompt = box.model.script(...steps, ({ last }) => call("subagent_result", { a: last.includes("Found.") }));
  const { details } = await box.start().delegate({ agent: "general", schema: { type: "object" }, prompt });
  expect(details.runs[0].output).toBe('{"a":true}');
});
