import type { Snapshot } from "../run/snapshot.ts";

/** A run, as far as delivery is concerned. */
export interface TrackedRun {
  readonly snapshot: Snapshot;
}

/** The runs that report together: one, or a whole chain. */
export type ResultGroup = readonly TrackedRun[];

const isReady = (group: ResultGroup) => group.every(({ snapshot }) => snapshot.status === "idle");

/**
 * Background results that the main model has yet to get. Whether one is ready is read from its runs, and it
 * leaves by one synchronous call, so no order of events can hand it out twice or not at all.
 */
export class Mailbox {
  #groups: ResultGroup[] = [];

  get isEmpty(): boolean {
    return this.#groups.length === 0;
  }

  get hasReady(): boolean {
    return this.#groups.some(isReady);
  }

  expect(group: ResultGroup): void {
    this.#groups.push(group);
  }

  /** Removes and returns what is ready. The caller must deliver it before it yields. */
  take(): Snapshot[][] {
    const ready = this.#groups.filter(isReady);
    this.#groups = this.#groups.filter((group) => !ready.includes(group));
    return ready.map((group) => group.map(({ snapshot }) => snapshot));
  }

  /**
   * The model is getting this result another way. A chain counts as got only through its completed last step.
   * Returns the ids that will not be delivered now.
   */
  withdraw(result: Snapshot): string[] {
    const covers = (group: ResultGroup) =>
      group.at(-1)?.snapshot === result && isReady(group) && (group.length === 1 || result.outcome === "completed");
    const at = this.#groups.findIndex(covers);
    return at < 0 ? [] : this.#groups.splice(at, 1).flatMap((group) => group.map(({ snapshot }) => snapshot.id));
  }
}
