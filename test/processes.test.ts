import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect } from "vitest";
import { isAlive } from "../src/processes.ts";
import { ROOT } from "./support/pi.ts";
import { until } from "./support/sandbox.ts";
import { test } from "./support/test.ts";

test.runIf(process.platform === "linux")(
  "a process that has died is not alive, though nobody has reaped it",
  async () => {
    const parent = spawn("sh", ["-c", "sleep 600 & echo $!; exec sleep 600"]);
    const pid = Number((await once(parent.stdout, "data"))[0]);
    expect(isAlive(pid)).toBe(true);
    process.kill(pid, "SIGKILL");
    await until(() => !isAlive(pid)).finally(() => parent.kill());
  },
);

test("a command ends with its holder, even if that dies before it has told the tether", async ({ box }) => {
  const holder = `import { spawn } from "node:child_process";
    import { tethered } from ${JSON.stringify(join(ROOT, "src/tether.ts"))};
    tethered((mark) => {
      spawn("sleep", ["600"], { detached: true, stdio: "ignore", env: { ...process.env, ...mark } });
      process.kill(process.pid, "SIGKILL");
    });`;
  expect(await box.run([], { script: box.write("holder.mjs", holder) })).toMatchObject({ stderr: "" });
  await until(() => box.processes().length === 0);
});
