import { spawn } from "node:child_process";
import { once } from "node:events";
import { signalGroup } from "./processes.ts";
import { tethered } from "./tether.ts";
import { onAbort } from "./waiting.ts";

/** Runs a program, and throws what it said if it fails. It ends with `signal`, or with this process. */
export async function runProgram(program: string, args: string[], signal?: AbortSignal): Promise<void> {
  signal?.throwIfAborted();
  const detached = process.platform !== "win32";
  const [child, untie] = tethered(() =>
    spawn(program, args, { cwd: "/", stdio: ["ignore", "ignore", "pipe"], detached, windowsHide: true }),
  );
  let said = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    said = (said + text).slice(0, 2000);
  });
  const stopListening = onAbort(signal, () => signalGroup(child.pid, "SIGKILL"));
  const [code] = await once(child, "close").finally(() => {
    stopListening();
    untie();
  });
  signal?.throwIfAborted();
  if (code !== 0) throw new Error(`${program} failed: ${said.trim() || `exit code ${code}`}`);
}
