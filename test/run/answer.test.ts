import { join } from "node:path";
import * as fc from "fast-check";
import { expect } from "vitest";
import { Answer } from "../../src/run/answer.ts";
import { start } from "../support/background.ts";
import { bash, call, gate } from "../support/model.ts";
import { example } from "../support/pi.ts";
import { probe } from "../support/probe.ts";
import { until } from "../support/sandbox.ts";
import { SEEDED, test } from "../support/test.ts";

const REPORT = "A finding. ".repeat(60).trim();
const looking = (text) => ({ text, ...call("read", { path: "x" }) });

const STRUCTURED = { headline: "Fine", summary: "All is well.", actionItems: [] };

test.for([
  ["a report", { text: "The report." }, "The report."],
  ["a report that is cut off", { text: "The rep", finish: "length" }, "The rep […cut off by the model's output limit]"],
  [
    "a terminating call",
    call("structured_output", STRUCTURED),
    `Saved structured output: Fine\n${JSON.stringify(STRUCTURED)}`,
  ],
])("a message that lands during %s does not take its place", async ([, reply, report], { box }) => {
  const pi = box.start(example("structured-output.ts"));
  const writing = gate();
  const { id } = await start(box, pi, { ...reply, pause: writing });
  await writing.reached;
  await pi.control({ action: "message", id, message: box.model.script("Noted.") });
  writing.open();
  expect((await pi.control({ action: "observe", id, timeoutSeconds: 60 })).output).toBe(`${report}\n\nNoted.`);
});

test("a report beside the last tool call comes back, and chatter does not", async ({ box }) => {
  const pi = box.start();
  const answer = async (...steps) => (await probe(box, pi, {}, ...steps)).details.runs[0].output;
  expect(await answer(looking("Let me look."), looking(REPORT), "See above.")).toBe(`${REPORT}\n\nSee above.`);
  expect(await answer(looking(REPORT), looking("One more look."), "All is well.")).toBe("All is well.");
});

test("the answer is every text that ended a turn, in order, whatever lies between", async () => {
  const message = fc.record({
    endsTurn: fc.boolean(),
    text: fc.constantFrom("", " ", "Checking.", "Result one.", "Result two."),
  });
  await fc.assert(
    fc.property(fc.array(message), (messages) => {
      const answer = new Answer(false);
      for (const { endsTurn, text } of messages) {
        const content = [{ type: "text", text }, ...(endsTurn ? [] : [{ type: "toolCall" }])];
        answer.handle({
          type: "message_end",
          message: { role: "assistant", content, stopReason: endsTurn ? "stop" : "toolUse" },
        });
      }
      expect(answer.text()).toBe(
        messages.flatMap(({ endsTurn, text }) => (endsTurn && text.trim() ? text : [])).join("\n\n"),
      );
    }),
    SEEDED,
  );
});

test("a run that ends on a terminating tool is completed, with that tool's result", async ({ box }) => {
  const args = { headline: "Fine", summary: "All is well.", actionItems: ["Ship"] };
  const { text } = await probe(box, box.start(example("structured-output.ts")), {}, call("structured_output", args));
  expect(text).toBe(`1/1 succeeded\n\n[1: general] completed:\nSaved structured output: Fine\n${JSON.stringify(args)}`);
});

test.for([
  ["turn_end", call("read", { path: "x" }), "Resumed."],
  ["agent_settled", "First.", "First.\n\nResumed."],
])("an extension that compacts at %s and resumes does not end the run", async ([hook, first, output], { box }) => {
  const resume = box.model.script("Resumed.");
  const compacting = `export default (pi) => {
    if (!process.env.PI_SUBAGENT_CHILD) return;
    pi.on("session_before_compact", async ({ preparation: { firstKeptEntryId, tokensBefore } }) => {
      await new Promise((resolve) => setTimeout(resolve, 100));
      return { compaction: { summary: "Summary.", firstKeptEntryId, tokensBefore } };
    });
    const stop = pi.on("${hook}", (_, ctx) => { stop(); ctx.compact({ onComplete: () => pi.sendUserMessage("${resume}") }); });
  };`;
  box.write(join(box.agentDir, "extensions/compact.ts"), compacting);
  box.configure({}, { compaction: { keepRecentTokens: 1 } });
  const { details } = await probe(box, box.start(), {}, first, gate());
  expect(details.runs[0]).toMatchObject({ outcome: "completed", output });
  expect(box.model.requestsFor(resume)[0].users[0]).toContain("Summary.");
});

test("a child that ends with a question can be answered, by the id in its header", async ({ box }) => {
  const pi = box.start();
  const { content, system, prompt } = await probe(box, pi, { name: 'the "errors"' }, "Which file?");
  const [, id] = /^\[1: general name="the \\"errors\\"" id=(r\w{6})\] completed:$/m.exec(content[0].text);
  expect(system).toMatch(/end with your question\. Nothing wakes you/);
  const message = box.model.script(({ users }) => users[0]);
  expect(await pi.control({ action: "message", id, message })).toMatchObject({ name: 'the "errors"', output: prompt });
});

test("an abnormal end lists every write, and what commands changed in the repository", async ({ box }) => {
  box.repository({ "edited.txt": "a", "gone/file": "b", "untouched.txt": "c", "user.txt": "d" });
  box.write("user.txt", "the user's earlier edit");
  const paths = Array.from({ length: 20 }, (_, n) => `two  spaces/${n}.txt`);
  const writes = {
    calls: paths.flatMap((path, n) => call("write", { path: n % 2 ? path : join(box.cwd, path), content: "" }).calls),
  };
  const pi = box.start();
  await until(() => pi.send("get_state"));
  const { text } = await probe(box, pi, {}, writes, bash("sed -i s/a/b/ edited.txt; git rm -qr gone"), {
    status: 400,
    text: "No",
  });
  expect(/^Files changed: (.*)/m.exec(text)[1].split(", ").toSorted()).toEqual(paths.toSorted());
  expect(text).toContain("\nAlso changed in the repository during the run: edited.txt, gone/file\n");
});
