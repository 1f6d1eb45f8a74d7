import { join } from "node:path";
import { describe, expect } from "vitest";
import { bash } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";
import { ENDS, expectEnded, expectFlow, expectLoginStored } from "./checks.ts";
import { lacks, PROGRAMS } from "./programs.ts";

for (const name of ["Bun 1.3", "Bun 1.5"]) {
  describe.skipIf(lacks(name))(`Pi compiled with ${name}`, () => {
    const program = [PROGRAMS[name].path];

    test("runs a flow", async ({ box }) => {
      box.repository();
      const programs = await expectFlow(box, box.start([], { program }), "readlink /proc/$PPID/exe");
      expect(programs).toEqual([...program, ...program]);
    });

    test("warms a spare child up, and gives it a run", async ({ box }) => {
      const log = box.write(join(box.root, "log"), "");
      const signal = `import { Server } from "node:http";
        const { closeAllConnections } = Server.prototype;
        Server.prototype.closeAllConnections = function () { console.error("warmed"); closeAllConnections.call(this); };
        export default () => {};`;
      box.write(join(box.agentDir, "extensions/signal.ts"), signal);
      const pi = box.start([], { program, env: { PI_SUBAGENT_LOG: log } });
      await pi.delegate({ agent: "general", prompt: "x" });
      const warmed = () => box.read(log).match(/"child":(\d+),"text":"warmed"/g) ?? [];
      const spare = await until(() =>
        warmed()
          .map((entry) => /\d+/.exec(entry)[0])
          .find((pid) => !box.read(log).includes(`"child_end","child":${pid}`)),
      );
      const prompt = box.model.script(bash("echo $PPID"), ({ last }) => last);
      expect((await pi.delegate({ agent: "general", prompt })).text).toContain(`completed:\n${spare}`);
    });

    test.for([...ENDS, "the child's death"])("leaves no command after %s", async (end, { box }) => {
      box.configure({ headStart: false });
      await expectEnded(box, box.start([], { program }), end);
    });

    test("stores a login that a child was renewing when its parent died", async ({ box }) => {
      await expectLoginStored(box, () => box.start([], { program }));
    });
  });
}
