import { spawn } from "node:child_process";
import { once } from "node:events";
import { signalGroup } from "./processes.ts";
import { tethered } from "./tether.ts";
import { onAbort } from "./waiting.ts";

/**
 * Runs a program, and throws what it said if it fails, unless each line of that is `harmless`. It ends with `signal`, or
 * with this process.
 */
export async function runProgram(
  program: string,
  args: string[],
  signal?: AbortSignal,
  harmless?: RegExp,
): Promise<void> {
  signal?.throwIfAborted();
  const env = { ...process.env, LC_ALL: "C" };
  const detached = process.platform !== "win32";
  const [child, untie] = tethered((mark) =>
    spawn(program, args, {
      cwd: "/",
      env: { ...env, ...mark },
      stdio: ["ignore", "ignore", "pipe"],
      detached,
      windowsHide: true,
    }),
  );
  let said = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    said += text;
  });
  const stopListening = onAbort(signal, () => signalGroup(child.pid, "SIGKILL"));
  const [code] = await once(child, "close").finally(() => {
    stopListening();
    untie();
  });
  signal?.throwIfAborted();
  const lines = said.split("\n").filter(Boolean);
  const faults = lines.filter((line) => !harmless?.test(line));
  if (code === 0 || (code === 1 && lines.length > 0 && faults.length === 0)) return;
  throw new Error(`${program} failed: ${faults.join("\n").slice(0, 1000) || `exit code ${code}`}`);
}
