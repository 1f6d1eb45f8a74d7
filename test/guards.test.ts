import { describe, expect } from "vitest";
import { bash, delegate } from "./support/model.ts";
import { probe } from "./support/probe.ts";
import { test } from "./support/test.ts";

describe("guards", () => {
  test("at the depth limit the tool and its prompt text are absent", async ({ box }) => {
    box.agent("boss", "tools: Read, Task");
    const pi = box.start(["--subagent-max-depth", "1"], { env: { PI_SUBAGENT_MAX_DEPTH: "5" } });
    const { tools, system } = await probe(box, pi, {});
    expect(tools).not.toContain("subagent");
    expect(system).not.toContain("<subagents>");
    expect((await probe(box, pi, { agent: "boss" })).tools).toEqual(["read"]);
  });

  test("an agent on the stack cannot be called again, unless that is switched off", async ({ box }) => {
    const echo = bash(
      "echo $PI_SUBAGENT_DEPTH $PI_SUBAGENT_STACK $PI_SUBAGENT_MAX_DEPTH $PI_SUBAGENT_PREVENT_CYCLES $PI_OFFLINE",
    );
    const steps = [
      delegate({ agent: "general", prompt: box.model.script(echo, ({ last }) => last) }),
      ({ last }) => last,
    ];
    expect((await probe(box, box.start(), {}, ...steps)).text).toContain(
      '"general" is already on the delegation stack',
    );
    const pi = box.start(["--no-subagent-prevent-cycles"], { env: { PI_OFFLINE: "yes" } });
    expect((await probe(box, pi, {}, ...steps)).text).toContain('2 ["general","general"] 3 false 1');
  });

  test("a temporary child cannot open named sessions, and a named one can", async ({ box }) => {
    const steps = [delegate({ agent: "explore", session: "inner", prompt: "x" }), ({ last }) => last];
    const pi = box.start();
    expect((await probe(box, pi, {}, ...steps)).text).toContain("needs a saved parent session");
    expect((await probe(box, pi, { session: "outer" }, ...steps)).text).toContain(
      "[1: explore session=inner] completed",
    );
  });
});
