import { hostname } from "node:os";
import { digest } from "./digest.ts";
import { codeOf } from "./errors.ts";
import { textOf } from "./files.ts";
import { logError } from "./log.ts";

/** Process ids mean nothing on another machine, or in another container, that shares a folder with this one. */
export function machineId(): string {
  return digest([hostname()], 6);
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0) && !isZombie(pid);
  } catch (error) {
    return !/^(ESRCH|ENOENT)$/.test(codeOf(error) ?? "");
  }
}

/** Signals the group that `pid` leads, if it is still there. Windows has no groups. */
export function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid) process.kill(process.platform === "win32" ? pid : -pid, signal);
  } catch (error) {
    if (codeOf(error) !== "ESRCH") logError("signalling a process", error);
  }
}

/** A process that has died takes signals until it is reaped, which in a container may be never. */
function isZombie(pid: number): boolean {
  return /\) Z [^)]*$/.test(textOf(`/proc/${pid}/stat`));
}
