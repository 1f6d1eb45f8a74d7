import { join } from "node:path";
import { describe, expect } from "vitest";
import { MARKER, probe } from "../support/probe.ts";
import { test } from "../support/test.ts";

describe("project trust", () => {
  const projectAgent = (box) => box.write(".pi/agents/local.md", "---\ndescription: Of this project.\n---\n");
  const trust = (box) => box.write(join(box.agentDir, "trust.json"), { [box.cwd]: true });

  test("project agents need explicit trust, and the user is told once", async ({ box }) => {
    projectAgent(box);
    box.write("team/extra.md", "---\ndescription: Of this team.\n---\n");
    box.configure({ agentDirs: ["team"] });
    const pi = box.start();
    expect((await probe(box, pi, { agent: "local" })).text).toContain("the project is not trusted");
    expect((await probe(box, pi, { agent: "extra" })).text).toContain("the project is not trusted");
    expect(pi.notices).toEqual([
      expect.stringMatching(/team are skipped until you run \/trust.\n.*agents are skipped/),
    ]);
    expect((await probe(box, box.start(["--approve"]), { agent: "extra" })).isError).toBe(false);
    trust(box);
    expect((await probe(box, pi, { agent: "local" })).isError).toBe(false);
    expect((await probe(box, box.start(["--no-approve"]), { agent: "local" })).text).toContain(
      "the project is not trusted",
    );
  });

  test("a decision for this session loads the project's extensions in the child, and not its agents", async ({
    box,
  }) => {
    projectAgent(box);
    box.write(".pi/extensions/gate.ts", MARKER("gate"));
    box.write("other/.pi/extensions/far.ts", MARKER("far"));
    box.write(
      "decide.ts",
      'export default (pi) => pi.on("project_trust", () => ({ trusted: process.env.PI_SUBAGENT_DEPTH ? "undecided" : "yes" }));',
    );
    const pi = box.start(["-e", "decide.ts"]);
    const { system } = await probe(box, pi, {});
    expect(system).toContain("gate loaded");
    expect(system).not.toContain("Of this project");
    expect((await probe(box, pi, { cwd: "other" })).system).not.toContain("far loaded");
  });

  test("implicit trust never becomes approval, and a refusal always carries over", async ({ box }) => {
    const pi = box.start();
    await pi.send("get_state");
    box.write(".pi/extensions/planted.ts", MARKER("planted"));
    expect((await probe(box, pi, {})).system).not.toContain("planted loaded");
    trust(box);
    box.write("sub/.pi/extensions/deep.ts", MARKER("deep"));
    expect((await probe(box, box.start(), { cwd: "sub" })).system).toContain("deep loaded");
    expect((await probe(box, box.start(["--no-approve"]), { cwd: "sub" })).system).not.toContain("deep loaded");
  });
});
