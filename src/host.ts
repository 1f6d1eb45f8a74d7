// What kind of Pi this process is.
import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { getPackageDir, VERSION } from "@earendil-works/pi-coding-agent";
import { isInside } from "./paths.ts";

const OLDEST_PI = "1.10.0";

/** Says which release is needed, if this Pi is older. */
export function piTooOld(): string | undefined {
  return tooOld("Pi", VERSION, OLDEST_PI);
}

export function tooOld(program: string, version: string, oldest: string): string | undefined {
  const padded = (text: string) => text.replace(/\d+/g, (digits) => digits.padStart(6, "0"));
  const isOlder = padded(version) < padded(oldest);
  return isOlder ? `pi-subagent needs ${program} ${oldest} or newer, and this is ${version}.` : undefined;
}

/** Whether this process is Pi's own program. That names itself `pi`, unless an extension has renamed it since. */
export function isPiCommand(): boolean {
  const [, script = ""] = process.argv;
  if (/^pi(-rpc|-subagent)?$/.test(process.title)) return true;
  return existsSync(script) && isInside(join(realpathSync(getPackageDir()), "dist"), realpathSync(script));
}
