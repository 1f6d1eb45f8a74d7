import { type ChildProcess, spawn } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { ignoreError } from "./log.ts";

const NAME = "pi-subagent-tether";

// A line on stdin means "let go". End of input without one means that the holder died, or wants the group gone.
// `pkill -s` reaches commands such as `timeout`, which move to a process group of their own.
const SCRIPT = `read -r line && exit
if [ "$2" -gt 0 ]; then kill -TERM "-$1" && kill -CONT "-$1" && sleep "$2"; fi
kill -KILL "-$1"; pkill -KILL -s "$1"`;

/**
 * Ties the process group that `pid` leads to the life of this process. No handler runs on SIGKILL, but the
 * kernel still closes our pipes, so a waiting shell does the killing. On Windows, Node's job object does this.
 * The returned function ends the tie, and with `kill` also what is left of the group.
 */
export function tether(pid: number | undefined, graceSeconds = 0): (kill?: boolean) => void {
  if (!pid || process.platform === "win32") return () => {};
  const shell = spawn("/bin/sh", ["-c", SCRIPT, NAME, String(pid), String(graceSeconds)], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.on("error", ignoreError("starting a tether")).unref();
  shell.stdin?.on("error", ignoreError("releasing a tether"));
  return (kill) => shell.stdin?.end(kill ? "" : "\n");
}

/**
 * Tethers each command that Pi starts from now on, for as long as it runs. Pi gives commands process groups of
 * their own, which outlive it. What a finished command left behind on purpose is let go, as Pi lets it go.
 */
export function tetherCommands(): () => void {
  const onCreate = (message: unknown) => {
    const command = (message as { process: ChildProcess }).process;
    command.once("spawn", () => {
      if (command.spawnargs.includes(NAME) || !leadsGroup(command.pid)) return;
      const release = tether(command.pid);
      command.once("exit", (_code, signal) => release(signal !== null));
    });
  };
  subscribe("child_process", onCreate);
  return () => unsubscribe("child_process", onCreate);
}

function leadsGroup(pid: number | undefined): boolean {
  try {
    return pid !== undefined && process.kill(-pid, 0);
  } catch {
    return false;
  }
}
