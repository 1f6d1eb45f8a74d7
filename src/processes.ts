import { existsSync, readFileSync } from "node:fs";
import { codeOf } from "./errors.ts";

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0) && !isZombie(pid);
  } catch (error) {
    return !/^(ESRCH|ENOENT)$/.test(codeOf(error) ?? "");
  }
}

/** A process that has died takes signals until it is reaped, which in a container may be never. */
function isZombie(pid: number): boolean {
  const stat = `/proc/${pid}/stat`;
  return existsSync(stat) && /\) Z [^)]*$/.test(readFileSync(stat, "utf8"));
}
