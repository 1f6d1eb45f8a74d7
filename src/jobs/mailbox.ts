import type { Snapshot } from "../run/snapshot.ts";

/** A run, as far as delivery is concerned. */
export interface Awaited {
  readonly snapshot: Snapshot;
}

/** The runs that report together: one, or a whole chain. */
export type Parcel = readonly Awaited[];

const isReady = (parcel: Parcel) => parcel.every(({ snapshot }) => snapshot.status === "idle");

/**
 * Background results that the main model has yet to get. Whether one is ready is read from its runs, and it
 * leaves by one synchronous call, so no order of events can hand it out twice or not at all.
 */
export class Mailbox {
  #parcels: Parcel[] = [];

  get isEmpty(): boolean {
    return this.#parcels.length === 0;
  }

  get hasReady(): boolean {
    return this.#parcels.some(isReady);
  }

  expect(parcel: Parcel): void {
    this.#parcels.push(parcel);
  }

  /** Removes and returns what is ready. The caller must deliver it before it yields. */
  take(): Snapshot[][] {
    const ready = this.#parcels.filter(isReady);
    this.#parcels = this.#parcels.filter((parcel) => !ready.includes(parcel));
    return ready.map((parcel) => parcel.map(({ snapshot }) => snapshot));
  }

  /**
   * The model is getting this result another way. A chain counts as got only through its completed last step.
   * Returns the ids that will not be delivered now.
   */
  withdraw(result: Snapshot): string[] {
    const covers = (parcel: Parcel) =>
      parcel.at(-1)?.snapshot === result && isReady(parcel) && (parcel.length === 1 || result.outcome === "completed");
    const at = this.#parcels.findIndex(covers);
    return at < 0 ? [] : this.#parcels.splice(at, 1).flatMap((parcel) => parcel.map(({ snapshot }) => snapshot.id));
  }
}
