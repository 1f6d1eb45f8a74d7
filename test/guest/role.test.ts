import { join } from "node:path";
import { expect } from "vitest";
import { delegate } from "../support/model.ts";
import { probe } from "../support/probe.ts";
import { test } from "../support/test.ts";

test("an agent's body can replace Pi's prompt, and leave out the context files", async ({ box }) => {
  box.write("AGENTS.md", "Project rules.");
  box.agent("own", "systemPrompt: replace\ncontextFiles: false", "Translate.");
  const pi = box.start();
  for (const initialContext of ["empty", "parent"]) {
    const { system } = await probe(box, pi, { agent: "own", initialContext });
    expect(system).toMatch(/^Translate\./);
    expect(system).not.toMatch(/Project rules|coding assistant/);
  }
});

test("a named skill's text reaches an agent without read, though it is hidden from models", async ({ box }) => {
  box.write(
    join(box.agentDir, "skills/rare/SKILL.md"),
    "---\nname: rare\ndescription: Rare.\ndisable-model-invocation: true\n---\nKnead twice.",
  );
  box.agent("baker", "tools: []\nskills: rare");
  expect((await probe(box, box.start(), { agent: "baker" })).system).toContain("Knead twice.");
});

test("an agent sees and can call only the agents that it lists", async ({ box }) => {
  box.agent("lead", "tools: read, Agent(Reviewer)");
  const calls = ["reviewer", "general"].map((agent) => ({ agent, prompt: "x" }));
  const { system, text } = await probe(box, box.start(), { agent: "lead" }, delegate(...calls), ({ last }) => last);
  expect(system.match(/(?<=^- )(explore|general|reviewer)\b/gm)).toEqual(["reviewer"]);
  expect(text).toContain("[1: reviewer] completed:\nok\n\n[2: general] failed:\nThis agent may call only Reviewer.");
});

test("a file for another tool runs without the tools that Pi lacks, and the result names them", async ({ box }) => {
  box.agent("claude", "tools: Read, WebFetch, mcp__absent__look");
  const { tools, text } = await probe(box, box.start(), { agent: "claude" });
  expect(tools).toEqual(["read"]);
  expect(text).toMatch(/completed:.*without WebFetch.*without mcp__absent__look/s);
});
