import * as fc from "fast-check";
import { describe, expect } from "vitest";
import { listAgents } from "../../src/agents/listing.ts";
import { SEEDED, test } from "../support/test.ts";

describe("the agent list", () => {
  const many = (count, length) =>
    Array.from({ length: count }, (_, n) => ({ name: `agent-${n}`, description: "word ".repeat(length / 5).trim() }));

  test("is whole while it fits, then cut evenly, down to names", async () => {
    const advice = {
      name: "a",
      description: "Short.",
      isolation: "worktree",
      sessionPreference: "persistent",
      sessionHint: "One per bug",
    };
    expect(listAgents([advice])).toBe("- a: Short. (own git worktree) (session advice: persistent, One per bug)");
    const lines = listAgents([{ name: "a", description: "Short." }, ...many(10, 2000)]).split("\n");
    expect([lines[0], new Set(lines.slice(1).map((line) => line.length)).size]).toEqual(["- a: Short.", 1]);
    expect(listAgents(many(400, 2000))).toBe(
      many(400, 0)
        .map(({ name }) => name)
        .join(", "),
    );
    await fc.assert(
      fc.property(fc.nat(2000), fc.nat(400), (count, words) => listAgents(many(count, words * 5)).length <= 8000),
      { ...SEEDED, numRuns: 60 },
    );
  });

  test.for([
    [{ tools: ["read", "git_read"] }, " (read-only, no shell)"],
    [{ tools: ["read", "bash"], excludeTools: ["b*"] }, " (no shell, no edits)"],
    [{ tools: ["read", "mcp__db__*"] }, " (no shell, no edits)"],
    [{ excludeTools: ["bash"] }, " (no shell)"],
    [{ tools: ["read", "bash"] }, ""],
    [{ tools: ["powershell"] }, ""],
  ])("says what %j cannot do", ([powers, said]) => {
    expect(listAgents([{ name: "a", description: "Short.", ...powers }])).toBe(`- a: Short.${said}`);
  });

  test("keeps that when it cuts a description, and hides the user's own agents", () => {
    const long = { name: "a", description: "word ".repeat(5000), tools: [] };
    expect(listAgents([long, { name: "b", description: "Mine.", userOnly: true }])).toMatch(
      /^- a: .*… \(read-only, no shell\)$/,
    );
  });
});
