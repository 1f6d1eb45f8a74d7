import { expect, test } from "vitest";
import { matchFamily } from "../../src/agents/vendor-models.ts";

const AVAILABLE = Object.entries({
  anthropic:
    "claude-3-7-sonnet-20250219 claude-sonnet-4-5-20250929 claude-sonnet-4-5 claude-sonnet-4-6 claude-haiku-4-5",
  openai: "gpt-4o gpt-4.1-mini gpt-4.1 gpt-5.2 gpt-5.2-codex gpt-oss-120b o3",
  google: "gemini-2.5-pro gemini-3-flash-preview gemini-3.1-pro-preview gemini-3.5-pro-image",
  router: "anthropic/claude-sonnet-4.5",
}).flatMap(([provider, ids]) => ids.split(" ").map((id) => ({ provider, id })));

test.for([
  ["sonnet", "claude-sonnet-4-6"],
  ["claude-sonnet-4-20250514", "claude-sonnet-4-6"],
  ["claude-3-7-sonnet-latest", "claude-3-7-sonnet-20250219"],
  ["Claude Sonnet 4.5 (copilot)", "claude-sonnet-4-5"],
  ["sonnet[1m]", "claude-sonnet-4-6"],
  ["GPT-4.1", "gpt-4.1"],
  ["GPT-5", "gpt-5.2"],
  ["GPT-5 mini", "gpt-4.1-mini"],
  ["GPT-5-Codex (Preview)", "gpt-5.2-codex"],
  ["o1", "o3"],
  ["gemini-pro", "gemini-3.1-pro-preview"],
  ["gemini-2.5-flash", "gemini-3-flash-preview"],
  ["Claude Opus 4.1", "no_credentials"],
  ["grok-code-fast-1", "no_credentials"],
  ["sonet", "no_vendor"],
  ["anthropic/claude-sonnet-9", "no_vendor"],
])("%s is %s", ([written, expected]) => {
  const { kind, model } = matchFamily(written, AVAILABLE);
  expect(model?.id ?? kind).toBe(expected);
});

test("the parent's provider wins when it has the family", () => {
  const providers = ["sonnet", "haiku"].map((name) => matchFamily(name, AVAILABLE, "router").model.provider);
  expect(providers).toEqual(["router", "anthropic"]);
});
