import { setTimeout as sleep } from "node:timers/promises";
import { logError } from "../log.ts";
import { type Child, type ChildListener, type Launcher, StartError } from "./child.ts";
import { RpcProcess } from "./rpc-process.ts";
import type { BootSpec, ChildSpec } from "./spec.ts";

/** The waits between starts of a child that is locked out. Pi gives up on a lock's owner after 10 seconds. */
const LOCK_RETRY_MS = [0, 100, 200, 400, 800, 1500, 2500, 3000, 3000];

/** Starts children as Pi processes. */
export const processLauncher: Launcher = { launch: (spec) => new LaunchedChild(spec) };

/** A child whose process is replaced, before its prompt, when another one would do better. */
class LaunchedChild implements Child {
  #process: RpcProcess;
  /** Whether the process was booted ahead of its run, so that it may have died or gone stale since. */
  #hasWaited = false;
  readonly #ending = new AbortController();

  constructor(spec: BootSpec) {
    this.#process = new RpcProcess(spec);
  }

  get exited(): Promise<string> {
    return this.#process.exited;
  }

  warm(): void {
    this.#hasWaited = true;
    this.#process.warm();
  }

  async start(spec: ChildSpec, listener: ChildListener): Promise<void> {
    const delays = [...LOCK_RETRY_MS];
    for (;;) {
      try {
        return await this.#process.start(spec.guest, listener);
      } catch (error) {
        const kind = error instanceof StartError ? error.kind : "refused";
        const lockDelay = kind === "locked_out" ? delays.shift() : undefined;
        const delay = this.#hasWaited && kind !== "refused" ? 0 : lockDelay;
        if (delay === undefined) throw error;
        logError("starting a child, which is started again", kind);
        await sleep(delay, undefined, { signal: this.#ending.signal });
        this.#hasWaited = false;
        this.#process = new RpcProcess(spec);
      }
    }
  }

  send(command: Parameters<Child["send"]>[0]): void {
    this.#process.send(command);
  }

  end(busy: boolean): Promise<void> {
    this.#ending.abort();
    return this.#process.end(busy);
  }
}
