import { describe, expect } from "vitest";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("/subagents <agent> <task>", () => {
  test("takes a name with spaces and a task of several lines, and starts nothing on a mistake", async ({ box }) => {
    box.agent("Code Reviewer");
    const pi = box.start();
    const task = `${box.model.script("Fine.")}\n  second line`;
    for (const args of ["explroe look", "explore", `code reviewer ${task}`]) {
      await pi.send("prompt", { message: `/subagents ${args}` });
    }
    expect(pi.notices).toEqual([
      expect.stringMatching(/^Unknown agent: "explroe". Nearest:\n- explore/),
      "Say what explore should do: /subagents explore <task>",
    ]);
    await until(() => box.model.requests.length === 2);
    expect(box.model.requests.map(({ last }) => last)).toEqual([task, expect.stringContaining("Fine.")]);
  });

  test("waits for the run in print mode, and prints what the main model makes of it", async ({ box }) => {
    box.model.on("Find it", ({ last }) => (last === "Find it" ? "Found." : "It was found."));
    expect(await box.run(["-p", "/subagents explore Find it"])).toMatchObject({ code: 0, stdout: "It was found.\n" });
  });
});
