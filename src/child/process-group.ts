import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { ignoreError, logError } from "../log.ts";
import { LOGIN_SECONDS } from "../logins.ts";
import { signalGroup } from "../processes.ts";
import { tetherPi } from "../tether.ts";
import { waitAtMost } from "../waiting.ts";

/** How long each step from asking to SIGKILL may take. */
const GRACE_MS = 1500;
/** After the exit, how long to read pipes that some other process still holds open. */
const DRAIN_MS = 500;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Why the program could not be started. */
  error?: Error;
}

/** A process and whatever it starts in its group. None of them outlives the process, or this one. */
export class ProcessGroup {
  readonly leader: ChildProcessWithoutNullStreams;
  /** Resolves when the process has exited and its output has been read. */
  readonly closed: Promise<Exit>;
  readonly #loginLock: string;
  #isAlive = true;

  constructor([command = "", ...args]: string[], options: { cwd: string; env: NodeJS.ProcessEnv }, loginLock: string) {
    this.#loginLock = loginLock;
    // In a group of its own, Ctrl+C in the terminal misses the child, and one signal reaches it behind a wrapper.
    // On Windows, a child that is not detached dies with its parent, before it can end its commands.
    const leader = spawn(command, args, { ...options, detached: true, windowsHide: true });
    this.leader = leader;
    const releaseTether = tetherPi(leader.pid, loginLock);
    // A write to a dead process fails, and its exit says why. Out of descriptors, Node leaves the pipes unset.
    leader.stdin?.on("error", ignoreError("writing to a child"));
    this.closed = new Promise((resolve) => {
      let drain: NodeJS.Timeout | undefined;
      let error: Error | undefined;
      leader.on("error", (cause) => {
        error = cause;
      });
      leader.on("exit", () => {
        this.#signal("SIGKILL");
        this.#isAlive = false;
        drain = setTimeout(() => leader.stdio.map((stream) => stream?.destroy()), DRAIN_MS);
      });
      leader.on("close", (code, signal) => {
        this.#isAlive = false;
        clearTimeout(drain);
        releaseTether();
        resolve({ code, signal, error });
      });
    });
  }

  /** Waits for `event` or the exit, but for no longer than the grace period. */
  allowTimeFor(event: Promise<unknown>, ms = GRACE_MS): Promise<void> {
    return waitAtMost(Promise.race([event, this.closed]), ms);
  }

  /** While a login is being renewed, the signals wait, and `onDelay` is called. */
  async kill(onDelay: () => void): Promise<void> {
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      this.#signal("SIGCONT");
      if (this.#isAlive && existsSync(this.#loginLock)) {
        onDelay();
        await this.allowTimeFor(this.closed, LOGIN_SECONDS * 1000);
      }
      this.#signal(signal);
      await this.allowTimeFor(this.closed);
    }
    await this.closed;
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid, exitCode } = this.leader;
    if (!pid || !this.#isAlive) return;
    if (process.platform !== "win32") signalGroup(pid, signal);
    else if (exitCode === null && signal !== "SIGCONT") void this.#killTree(pid);
  }

  /** Windows has no groups, and its `taskkill` may fail. */
  async #killTree(pid: number): Promise<void> {
    const { default: kill } = await import("tree-kill");
    kill(pid, (error) => {
      if (error) logError("killing a child's tree", error);
      this.leader.kill("SIGKILL");
    });
  }
}
