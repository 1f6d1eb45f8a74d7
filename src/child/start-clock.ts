import { basename } from "node:path";
import { oneLine } from "../text.ts";

const START_SECONDS = 60;
/** A command that does not say that it is in a queue may be in one all the same, or may hang. */
const SILENT_MINUTES = 10;
const IN_QUEUE = /queue|waiting|pending/i;

/** Limits the time that a child has to start. Behind a `command`, that time begins when Pi does. */
export class StartClock {
  readonly #onExpired: (cause: string) => void;
  readonly #onQueue: (queue: string | undefined) => void;
  /** The name of the command, for as long as it has not started Pi. */
  #wrapper: string | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(wrapper: string | undefined, onExpired: (cause: string) => void, onQueue: (queue?: string) => void) {
    this.#wrapper = wrapper && basename(wrapper);
    this.#onExpired = onExpired;
    this.#onQueue = onQueue;
    if (!wrapper) this.#limitStart();
  }

  /** Takes what the command has said on stderr so far, which may be nothing. */
  hear(stderr: string): void {
    if (!this.#wrapper) return;
    const said = oneLine(stderr.trim().split("\n").at(-1) ?? "", 200);
    this.#onQueue(said || `${this.#wrapper} has not started Pi yet`);
    const cause = `${this.#wrapper} did not start Pi within ${SILENT_MINUTES} minutes, or say that it is queued; check the \`command\` setting.`;
    if (IN_QUEUE.test(said)) clearTimeout(this.#timer);
    else this.#limit(SILENT_MINUTES * 60, cause);
  }

  piHasBegun(): void {
    if (!this.#wrapper) return;
    this.#wrapper = undefined;
    this.#onQueue(undefined);
    this.#limitStart();
  }

  /** The time does not run while the user is being asked, and begins anew afterwards. */
  setPaused(isPaused: boolean): void {
    if (isPaused) clearTimeout(this.#timer);
    else this.#limitStart();
  }

  stop(): void {
    this.#wrapper = undefined;
    clearTimeout(this.#timer);
  }

  #limitStart(): void {
    this.#limit(START_SECONDS, `The child did not start within ${START_SECONDS} s.`);
  }

  #limit(seconds: number, cause: string): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#onExpired(cause), seconds * 1000);
  }
}
