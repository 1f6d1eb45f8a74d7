import { describe, expect } from "vitest";
import { gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("chains", () => {
  test("pass each output on literally", async ({ box }) => {
    const output = "$& $1 {previous} $`";
    const calls = [
      box.model.script(output),
      `${box.model.script("second")} <{previous}|{previous}>`,
      "then {previous}",
    ];
    const { text } = await box
      .start()
      .tool("subagent", { chain: true, calls: calls.map((prompt) => ({ agent: "explore", session: "s", prompt })) });
    expect(text).toContain("3/3 succeeded");
    const { users } = box.model.requests.find(({ last }) => last.startsWith("then"));
    expect(users).toEqual([calls[0], `${calls[1].split(" <")[0]} <${output}|${output}>`, "then second"]);
  });

  test("start the next step's child early, and skip the rest after a failure", async ({ box }) => {
    const first = gate({ status: 400, text: "No" });
    const later = box.model.script("ran");
    const calls = [box.model.script(first), later, later].map((prompt) => ({ agent: "explore", prompt }));
    const pending = box.start().tool("subagent", { chain: true, calls });
    await until(() => box.children().length === 2);
    first.open();
    expect((await pending).text.match(/\] \w+/g)).toEqual(["] failed", "] skipped", "] skipped"]);
    expect(box.model.requestsFor(later)).toEqual([]);
    await until(() => box.processes().length === 0);
  });
});
