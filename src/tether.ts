import { ChildProcess, type SpawnOptions, spawn, spawnSync } from "node:child_process";
import { ignoreError } from "./log.ts";
import { LOGIN_SECONDS } from "./logins.ts";
import { wrapMethod } from "./wrap.ts";

const NAME = "pi-subagent-tether";
/** A setting that means nothing to git. It marks our own git commands, which must not be cut short. */
export const UNTETHERED_GIT = "subagent.tether=false";
/** These arguments show a process to be a tether, our git, or a child, which has a gentler tether already. */
const needsNoTether = (word: string) => word === NAME || word === UNTETHERED_GIT || word.endsWith("/guest/guest.ts");

/** Marks a command with the id of its tether, which finds it by that if the holder dies before it can name the group. */
const MARK = "PI_SUBAGENT_TETHER";

// The first line on stdin is the group's id, unless that is an argument. A further line means "let go". End of input
// without one means that the holder died, or wants the group gone.
// Commands such as `timeout` move to a group of their own. `ps` finds them by descent, which is all that macOS offers,
// and `pkill -s` finds those too whose parent is gone.
const SCRIPT = `if [ -z "$1" ]; then
  read -r group || group=$(sleep 1; ps axeww -o pgid= -o command= | awk "/ ${MARK}=$$( |\\$)/ { print \\$1; exit }")
  [ -n "$group" ] && set -- "$group" || exit
fi
read -r line && exit
await_login() {
  while [ -e "$2" ] && kill -0 "-$1" && [ $((waited += 1)) -le ${LOGIN_SECONDS} ]; do sleep 1; done
}
if [ -n "$2" ]; then waited=0; await_login "$@"; kill -TERM "-$1" && kill -CONT "-$1" && sleep 2; await_login "$@"; fi
kill -STOP "-$1" && for group in $(ps -A -o pid= -o ppid= -o pgid= | awk -v root="$1" '
  { parent[$1] = $2; group[$1] = $3 }
  END { for (pid in parent) for (up = pid; up + 0 > 1; up = parent[up]) if (group[up] == root) { print group[pid]; break } }')
do kill -KILL "-$group"; done
kill -KILL "-$1"; pkill -KILL -s "$1"`;

/**
 * Ties the process group that `pid` leads, a Pi's, to the life of this process. No handler runs on SIGKILL, but the
 * kernel still closes our pipes, so a waiting shell does the killing. It asks first, and waits while `loginLock` is
 * there. The returned function ends the tie, and with `kill` also what is left of the group.
 */
export function tetherPi(pid: number | undefined, loginLock: string): Untie {
  return pid ? untieOf(startShell(String(pid), loginLock)) : () => {};
}

/** Starts a command, with `env` added, that is tied in the same way. Its shell starts first, so it never runs without one. */
export function tethered<T extends { pid?: number }>(
  start: (env: Record<string, string>) => T,
): [command: T, untie: Untie] {
  const shell = startShell();
  try {
    const command = start(shell ? { [MARK]: String(shell.pid) } : {});
    shell?.stdin?.write(`${command.pid ?? ""}\n`);
    return [command, untieOf(shell)];
  } catch (error) {
    shell?.stdin?.end("\n");
    throw error;
  }
}

type Untie = (kill?: boolean) => void;

function untieOf(shell?: ChildProcess): Untie {
  return (kill) => shell?.stdin?.end(kill ? "" : "\n");
}

function startShell(...args: string[]): ChildProcess | undefined {
  if (process.platform === "win32") return undefined;
  const shell = spawn("/bin/sh", ["-c", SCRIPT, NAME, ...args], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.on("error", ignoreError("starting a tether")).unref();
  shell.stdin?.on("error", ignoreError("releasing a tether"));
  return shell;
}

/**
 * Tethers each command that Pi starts from now on, for as long as it runs. Pi gives commands process groups of
 * their own, which outlive it. What a finished command left behind on purpose is let go, as Pi lets it go.
 */
export function tetherCommands(): () => void {
  const running = new Set<number>();
  // Every way to start a process passes through this method. Bun has the diagnostics channel for that only since 1.5.
  const commands = ChildProcess.prototype as ChildProcess & {
    spawn(options: SpawnOptions & { args?: string[]; envPairs?: string[] }): unknown;
  };
  const stopWatching = wrapMethod(commands, "spawn", function (start, options) {
    // A child on Windows has no console, so each of its programs would open a window.
    const run = (env: Record<string, string> = {}) => {
      const added = Object.entries(env).map(([name, value]) => `${name}=${value}`);
      const kept = options.envPairs?.filter((pair) => added.length === 0 || !pair.startsWith(`${MARK}=`));
      return {
        result: start({ ...options, windowsHide: true, ...(kept && { envPairs: [...kept, ...added] }) }),
        pid: this.pid,
      };
    };
    if (!options.detached || options.args?.some(needsNoTether)) return run().result;
    const [{ result, pid }, untie] = tethered(run);
    if (!pid) {
      untie();
      return result;
    }
    running.add(pid);
    this.once("exit", (_code, signal) => {
      running.delete(pid);
      untie(signal !== null);
    });
    return result;
  });
  // When Pi kills a command's group, the line of descent is lost with it, so the script has to run first.
  const stopKilling = wrapMethod(process, "kill", (kill, pid, signal) => {
    if (signal !== "SIGKILL" || !running.has(-pid)) return kill(pid, signal);
    const { error } = spawnSync("/bin/sh", ["-c", SCRIPT, NAME, String(-pid)], { stdio: "ignore" });
    return error ? kill(pid, signal) : true;
  });
  return () => {
    stopWatching();
    stopKilling();
  };
}
