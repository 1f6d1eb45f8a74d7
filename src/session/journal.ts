// The parent session's record of its runs: what /subagents lists after a restart, and how a crash is noticed.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import { JOURNAL_ENTRY, RESULT_MESSAGE } from "../names.ts";
import type { Run } from "../run/run.ts";
import { type Snapshot, summarize, summarizeAll } from "../run/snapshot.ts";

/** One entry of the journal. This is a stored format: see docs/sessions.md. */
interface JournalEntry {
  runs?: Snapshot[];
  /** Whether the entry is drawn in the chat. */
  drawn?: boolean;
  /** Forks and children copy their parent's entries, but not its runs. */
  session: string;
  /** The worktrees of a flow that is under way; empty once it has ended. */
  flow?: string[];
  /** The ids of background results that the control tool returned. */
  told?: string[];
}

export interface JournalContents {
  runs: Snapshot[];
  /** Runs whose end the main model never heard of, because Pi died. */
  undelivered: Snapshot[];
  flow: string[];
}

export class Journal {
  readonly #pi: ExtensionAPI;
  readonly #sessions: ExtensionContext["sessionManager"];

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.#pi = pi;
    this.#sessions = ctx.sessionManager;
  }

  write(data: Omit<JournalEntry, "session">): void {
    try {
      this.#pi.appendEntry(JOURNAL_ENTRY, { session: this.#sessions.getSessionId(), ...data });
    } catch (error) {
      // Pi reports a full disk itself, and the result must still go out.
      logError("writing the journal", error);
    }
  }

  /** Records a run that leaves something to come back to. A background run's end is drawn in the chat. */
  follow(run: Run): void {
    const record = (snapshot: Snapshot) => this.write({ runs: [{ ...summarize(snapshot, 2000), steps: [] }] });
    let isRecorded = false;
    if (run.snapshot.background) record(run.snapshot);
    run.subscribe((snapshot) => {
      const { status, outcome, background, session, worktree } = snapshot;
      if (status === "idle") {
        if (background) this.write({ runs: summarizeAll([snapshot]), drawn: true });
        else if (isRecorded || outcome !== "completed") record(snapshot);
      } else if (!isRecorded && session && (session.kept || worktree)) {
        isRecorded = true;
        record(snapshot);
      }
    });
  }

  read(): JournalContents {
    const runs = new Map<string, Snapshot>();
    const undelivered = new Set<string>();
    let flow: string[] = [];
    for (const entry of this.#sessions.getEntries()) {
      if (entry.type === "custom_message" && entry.customType === RESULT_MESSAGE) {
        for (const id of (entry.details ?? []) as string[]) undelivered.delete(id);
      }
      const data =
        entry.type === "custom" && entry.customType === JOURNAL_ENTRY ? (entry.data as JournalEntry) : undefined;
      if (data?.session !== this.#sessions.getSessionId()) continue;
      flow = data.flow ?? flow;
      for (const id of data.told ?? []) undelivered.delete(id);
      for (const run of data.runs ?? []) {
        runs.set(run.id, run.status === "idle" ? run : { ...run, ...CRASHED, endedAt: Date.parse(entry.timestamp) });
        const modelWaited = run.origin !== "library" && run.origin !== "flow";
        if (run.background || (run.status !== "idle" && modelWaited)) undelivered.add(run.id);
        else undelivered.delete(run.id);
      }
    }
    const all = [...runs.values()];
    return { runs: all, undelivered: all.filter(({ id }) => undelivered.has(id)), flow };
  }
}

const CRASHED = { status: "idle", outcome: "stopped", cause: "Stopped because Pi died while it ran." } as const;
