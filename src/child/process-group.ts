import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { codeOf } from "../errors.ts";
import { ignoreError, logError } from "../log.ts";
import { tether } from "../tether.ts";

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
  #isAlive = true;

  constructor([command = "", ...args]: string[], options: { cwd: string; env: NodeJS.ProcessEnv }) {
    // In a group of its own, Ctrl+C in the terminal misses the child, and one signal reaches it behind a wrapper.
    const leader = spawn(command, args, { ...options, detached: process.platform !== "win32", windowsHide: true });
    this.leader = leader;
    const releaseTether = tether(leader.pid, 2);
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
  async allowTimeFor(event: Promise<unknown>): Promise<void> {
    const expired = Promise.withResolvers<void>();
    const timer = setTimeout(expired.resolve, GRACE_MS);
    await Promise.race([event, this.closed, expired.promise]);
    clearTimeout(timer);
  }

  async kill(): Promise<void> {
    this.#signal("SIGTERM");
    this.#signal("SIGCONT");
    await this.allowTimeFor(this.closed);
    this.#signal("SIGKILL");
    await this.closed;
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid, exitCode } = this.leader;
    if (!pid || !this.#isAlive) return;
    if (process.platform === "win32") {
      const onEnd = (error?: Error) => error && logError("killing a child", error);
      if (exitCode === null) void import("tree-kill").then(({ default: kill }) => kill(pid, signal, onEnd));
      return;
    }
    try {
      process.kill(-pid, signal);
    } catch (error) {
      if (codeOf(error) !== "ESRCH") logError("signalling a child", error);
    }
  }
}
