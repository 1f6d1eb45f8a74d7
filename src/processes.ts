import { spawnSync } from "node:child_process";
import { hostname } from "node:os";
import { basename } from "node:path";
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

let name: string | undefined;

/** A name for this process, of its id and a word that tells it from a later process with the same id. */
export function ownName(): string {
  name ??= `${process.pid}-${identityOf(process.pid)}`;
  return name;
}

/** Whether `text` starts with the name of a process that is still running. */
export function isRunning(text: string): boolean {
  const [, pid, identity] = /^(\d+)-(\w+)/.exec(text) ?? [];
  return pid !== undefined && isAlive(Number(pid)) && identityOf(Number(pid)) === identity;
}

function identityOf(pid: number): string {
  return digest([process.platform === "win32" ? programOf(pid) : startTimeOf(pid)], 6);
}

function startTimeOf(pid: number): string {
  if (process.platform === "linux") return textOf(`/proc/${pid}/stat`).replace(/.*\) /s, "").split(" ")[19] ?? "";
  const env = { PATH: process.env.PATH, TZ: "UTC", LC_ALL: "C" };
  return spawnSync("ps", ["-o", "lstart=", "-p", String(pid)], { env, encoding: "utf8" }).stdout ?? "";
}

/** Windows tells a start time only through PowerShell, which takes most of a second. */
function programOf(pid: number): string {
  if (pid === process.pid) return basename(process.execPath).toLowerCase();
  const args = ["/nh", "/fo", "csv", "/fi", `PID eq ${pid}`];
  const { stdout } = spawnSync("tasklist", args, { encoding: "utf8", windowsHide: true });
  return /"(.*?)"/.exec(stdout ?? "")?.[1]?.toLowerCase() ?? "";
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
