import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { isAlive } from "../src/processes.ts";
import { until } from "./support/sandbox.ts";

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
