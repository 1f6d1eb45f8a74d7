import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash, gate } from "../support/model.ts";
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

  test("plan a step at its turn, so that it can work in a folder that the step before made", async ({ box }) => {
    const calls = [
      { agent: "general", prompt: box.model.script(bash("mkdir made")) },
      { agent: "general", cwd: "made", prompt: box.model.script(bash("pwd"), ({ last }) => last.trim()) },
    ];
    const { details } = await box.start().tool("subagent", { chain: true, calls });
    expect(details.runs[1].output).toBe(join(box.cwd, "made"));
  });

  test.for([
    ["an extension", "home/.pi/agent/extensions/mark.ts"],
    ["a module that an extension imports", "lib/word.ts"],
    ["a skill", "home/.pi/agent/skills/deep/er/SKILL.md"],
  ])("do not run old code after a step has edited %s", async ([, file], { box }) => {
    const loaded = join(box.root, "loaded");
    const extension = `import fs from "node:fs"; import { word } from "../../../../lib/word.ts";
      export default (pi) => {
        if (process.env.PI_SUBAGENT_DEPTH) fs.appendFileSync("${loaded}", "x");
        pi.on("before_agent_start", (event) => { event.systemPromptOptions.sections.mark = "Vold " + word; });
      };`;
    box.write(join(box.agentDir, "extensions/mark.ts"), extension);
    box.write(join(box.root, "lib/word.ts"), 'export const word = "Vold";');
    box.write(join(box.agentDir, "skills/deep/er/SKILL.md"), "---\nname: er\ndescription: Vold\n---\n");
    const edit = async () => {
      await until(() => box.read(loaded).length >= 2);
      return bash(`sed -i s/Vold/Vnew/ ${join(box.root, file)}`);
    };
    const prompts = [box.model.script(edit), box.model.script("done")];
    await box.start().tool("subagent", { chain: true, calls: prompts.map((prompt) => ({ agent: "general", prompt })) });
    expect(box.model.requestsFor(prompts[1])[0].system).toContain("Vnew");
  });

  test("start the next step's child early, and skip the rest after a failure", async ({ box }) => {
    const first = gate({ status: 400, text: "No" });
    const later = box.model.script("ran");
    const calls = [box.model.script(first), later, later].map((prompt) => ({ agent: "explore", prompt }));
    const pending = box.start().tool("subagent", { chain: true, calls });
    await until(() => box.children().length === 1 && box.waiting().length > 0);
    first.open();
    expect((await pending).text.match(/\] \w+/g)).toEqual(["] failed", "] skipped", "] skipped"]);
    expect(box.model.requestsFor(later)).toEqual([]);
    await until(() => box.processes().length === 0);
  });
});
