// The parent session's record of its runs: what /subagents lists after a restart, and how a crash is noticed.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Run } from "../run/run.ts";
import { type Snapshot, summarize } from "../run/snapshot.ts";
import { summaries } from "../tools/invocation.ts";
import { JOURNAL } from "../tools/schemas.ts";
import type { Details } from "../ui/block.ts";

/** The type of the messages that carry background results. Their details list the runs' ids. */
export const RESULT = "subagent-result";

interface Page extends Partial<Details> {
  /** Forks and children copy their parent's entries, but not its runs. */
  session: string;
  /** The worktrees of a flow that is under way; empty once it has ended. */
  flow?: string[];
  /** The ids of background results that the control tool returned. */
  told?: string[];
}

export interface Past {
  runs: Snapshot[];
  /** Runs whose end the main model never heard of, because Pi died. */
  owed: Snapshot[];
  flow: string[];
}

export class Journal {
  readonly #pi: ExtensionAPI;
  readonly #sessions: ExtensionContext["sessionManager"];

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.#pi = pi;
    this.#sessions = ctx.sessionManager;
  }

  write(page: Omit<Page, "session">): void {
    try {
      this.#pi.appendEntry(JOURNAL, { session: this.#sessions.getSessionId(), ...page });
    } catch {
      // A full disk. Pi reports that itself, and the result must still go out.
    }
  }

  /** Records a run that leaves something to come back to. A background run's end is drawn in the chat. */
  follow(run: Run): void {
    const note = (snapshot: Snapshot) => this.write({ runs: [{ ...summarize(snapshot, 2000), steps: [] }] });
    let noted = false;
    if (run.snapshot.background) note(run.snapshot);
    run.subscribe((snapshot) => {
      const { status, outcome, background, session, worktree } = snapshot;
      if (status === "idle") {
        if (background) this.write({ runs: summaries([snapshot]), drawn: true });
        else if (noted || outcome !== "completed") note(snapshot);
      } else if (!noted && session && (session.kept || worktree)) {
        noted = true;
        note(snapshot);
      }
    });
  }

  read(): Past {
    const runs = new Map<string, Snapshot>();
    const owed = new Set<string>();
    let flow: string[] = [];
    for (const entry of this.#sessions.getEntries()) {
      if (entry.type === "custom_message" && entry.customType === RESULT) {
        for (const id of (entry.details ?? []) as string[]) owed.delete(id);
      }
      const page = entry.type === "custom" && entry.customType === JOURNAL ? (entry.data as Page) : undefined;
      if (page?.session !== this.#sessions.getSessionId()) continue;
      flow = page.flow ?? flow;
      for (const id of page.told ?? []) owed.delete(id);
      for (const run of page.runs ?? []) {
        runs.set(run.id, run.status === "idle" ? run : { ...run, ...CRASHED, endedAt: Date.parse(entry.timestamp) });
        if (run.background || run.status !== "idle") owed.add(run.id);
        else owed.delete(run.id);
      }
    }
    const all = [...runs.values()];
    return { runs: all, owed: all.filter(({ id }) => owed.has(id)), flow };
  }
}

const CRASHED = { status: "idle", outcome: "stopped", cause: "Stopped because Pi died while it ran." } as const;
