import { resultStatusOf, type Snapshot } from "../run/snapshot.ts";

/** A run, as far as delivery is concerned. */
export interface TrackedRun {
  readonly snapshot: Snapshot;
}

/** The runs that report together: those of one call, or a whole chain. */
interface ResultGroup {
  runs: readonly TrackedRun[];
  /** All the runs of the same tool call. */
  request: readonly TrackedRun[];
  /** In a chain, the runs of its last step. */
  lastStep?: readonly TrackedRun[];
}

/** Whether a result belongs in the conversation as it is now. */
type Filter = (run: Snapshot) => boolean;

const haveEnded = (runs: readonly TrackedRun[]) => runs.every(({ snapshot }) => snapshot.status === "idle");
const snapshotsOf = ({ runs }: ResultGroup) => runs.map(({ snapshot }) => snapshot);

/**
 * Background results that the main model has yet to get. Whether one is ready is read from its runs, and it
 * leaves by one synchronous call, so no order of events can hand it out twice or not at all.
 */
export class Mailbox {
  #groups: ResultGroup[] = [];

  /** Each parallel call reports when its runs have ended, and a chain once, at its end. */
  expect(calls: TrackedRun[][], chain: boolean): void {
    const request = calls.flat();
    if (chain && calls.length > 1) this.#groups.push({ runs: request, request, lastStep: calls.at(-1) });
    else for (const runs of calls) this.#groups.push({ runs, request });
  }

  /** Whether any run has yet to end. */
  get isWaiting(): boolean {
    return this.#groups.some(({ runs }) => !haveEnded(runs));
  }

  ready(filter: Filter = () => true): Snapshot[][] {
    return this.#ready(filter).map(snapshotsOf);
  }

  /** A turn is worth its cost only for a failure, or once the last run of a tool call has ended. */
  needsTurn(filter: Filter): boolean {
    const hasFailed = ({ snapshot }: TrackedRun) => resultStatusOf(snapshot) === "failed";
    return this.#ready(filter).some(({ runs, request }) => haveEnded(request) || runs.some(hasFailed));
  }

  /** Removes and returns what is ready. The caller must deliver it before it yields. */
  take(filter: Filter): Snapshot[][] {
    const ready = this.#ready(filter);
    this.#groups = this.#groups.filter((group) => !ready.includes(group));
    return ready.map(snapshotsOf);
  }

  /**
   * The model is getting this result another way. A chain counts as got only through the one answer of its last step.
   * Returns the ids that will not be delivered now.
   */
  withdraw(result: Snapshot): string[] {
    const group = this.#groups.find(({ runs }) => runs.some(({ snapshot }) => snapshot === result));
    if (!group || result.status !== "idle") return [];
    const { runs, lastStep } = group;
    const endsChain = lastStep?.every(({ snapshot }) => snapshot === result) && result.outcome === "completed";
    const told = runs.filter(({ snapshot }) => (lastStep ? endsChain : snapshot === result));
    group.runs = runs.filter((run) => !told.includes(run));
    this.#groups = this.#groups.filter((each) => each.runs.length > 0);
    return told.map(({ snapshot }) => snapshot.id);
  }

  #ready(filter: Filter): ResultGroup[] {
    return this.#groups.filter((group) => haveEnded(group.runs) && snapshotsOf(group).every(filter));
  }
}
