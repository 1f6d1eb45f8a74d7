import type { Child, Launcher } from "../child/child.ts";
import { type BootSpec, type ProcessSpec, processKey } from "../child/spec.ts";
import { logError } from "../log.ts";
import type { Settings } from "../settings.ts";
import type { Resources } from "./lease.ts";

/** A boot takes a core for a while, so it waits until the calls that have just started are under way or over. */
const BOOT_DELAY_MS = 200;
const IDLE_MS = 5 * 60 * 1000;

/** Whether a child may be booted ahead of its run. Behind a `command` it might hold a place in a cluster. */
export function mayWait({ command }: ProcessSpec, { headStart }: Settings): boolean {
  return headStart && command === undefined;
}

type SpareResources = Pick<Resources, "launcher" | "pool" | "scratch" | "track">;

/** Keeps one booted child in reserve, and hands it to the first launch that it fits. */
export class SpareLauncher implements Launcher {
  readonly #resources: SpareResources;
  /** What the spare is booted from. Absent while none is wanted. */
  #wanted: BootSpec | undefined;
  #spare: { key: string; child: Child } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(resources: SpareResources) {
    this.#resources = resources;
  }

  /** From now on a spare is kept, until none has been asked for in five minutes without a run. */
  want(spec: BootSpec | undefined): void {
    this.#wanted = spec;
    if (this.#spare && this.#spare.key !== (spec && processKey(spec))) this.#discard();
  }

  launch(spec: BootSpec): Child {
    const spare = this.#spare;
    if (spare?.key === processKey(spec)) {
      this.#spare = undefined;
      return spare.child;
    }
    // The spare takes no slot, but it does not stay beside a full pool.
    if (this.#resources.pool.full) this.#discard();
    return this.#resources.launcher.launch(spec);
  }

  /** The supervisor calls this whenever a run begins to start, gets to work or ends. */
  update({ isStarting, isBusy }: { isStarting: boolean; isBusy: boolean }): void {
    clearTimeout(this.#timer);
    if (!this.#wanted || isStarting) return;
    this.#timer = setTimeout(() => {
      this.#boot();
      if (!isBusy) this.#timer = setTimeout(() => this.want(undefined), IDLE_MS).unref();
    }, BOOT_DELAY_MS).unref();
  }

  close(): void {
    clearTimeout(this.#timer);
    this.want(undefined);
  }

  #boot(): void {
    if (!this.#wanted || this.#spare || this.#resources.pool.full) return;
    try {
      // Pi writes this file only at a first message, and by then the child has been given its real one.
      const guest = { ...this.#wanted.guest, sessionFile: this.#resources.scratch.path(".jsonl") };
      const spare = {
        key: processKey(this.#wanted),
        child: this.#resources.launcher.launch({ ...this.#wanted, guest }),
      };
      this.#spare = spare;
      spare.child.warm();
      void spare.child.exited.then(() => this.#spare === spare && this.#discard());
    } catch (error) {
      logError("booting a spare child", error);
    }
  }

  #discard(): void {
    if (this.#spare) this.#resources.track(this.#spare.child.end(false));
    this.#spare = undefined;
  }
}
