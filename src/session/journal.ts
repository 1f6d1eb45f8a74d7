// The parent session's record of its runs: what /subagents lists after a restart, and how a crash is noticed.

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { uptime } from "node:os";
import { dirname } from "node:path";
import type { ExtensionAPI, ExtensionContext, SessionManager } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";
import { JOURNAL_ENTRY, RESULT_MESSAGE } from "../names.ts";
import { isAlive, machineId } from "../processes.ts";
import type { Run } from "../run/run.ts";
import { continuing, isDrawnInChat, type Snapshot, summarize, summarizeAll } from "../run/snapshot.ts";
import { present } from "../text.ts";

/** One entry of the journal. This is a stored format: see docs/sessions.md. */
interface JournalEntry {
  /** Forks and children copy their parent's entries, but not its runs. */
  session: string;
  /** The process that wrote it. The first release recorded none. */
  writer?: { host: string; pid: number };
  runs?: Snapshot[];
  /** Whether the entry is drawn in the chat. */
  drawn?: boolean;
  /** The worktrees of a flow that is under way; empty once it has ended. */
  flow?: string[];
  /** The ids of background results that the control tool returned. */
  told?: string[];
}

interface JournalContents {
  runs: Snapshot[];
  /** The runs whose end the main model has not heard of. */
  undelivered: Snapshot[];
  /** The runs that are going on in another Pi that has this session open. */
  elsewhere: Snapshot[];
  /** The worktrees of a flow that was cut short. */
  flow: string[];
}

const CRASHED = { status: "idle", outcome: "stopped", cause: "Stopped because Pi died while it ran." } as const;

export class Journal {
  readonly #pi: ExtensionAPI;
  readonly #sessions: ExtensionContext["sessionManager"];

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.#pi = pi;
    this.#sessions = ctx.sessionManager;
  }

  write(data: Omit<JournalEntry, "session" | "writer">): void {
    const writer = { host: machineId(), pid: process.pid };
    try {
      this.#pi.appendEntry(JOURNAL_ENTRY, { session: this.#sessions.getSessionId(), writer, ...data });
    } catch (error) {
      // Pi reports a full disk itself, and the result must still go out.
      logError("writing the journal", error);
    }
  }

  /** Pi writes a session's file only at its first message, and a run that the user starts may come before that. */
  ensureSaved(): void {
    const sessions = this.#sessions as SessionManager;
    const file = sessions.getSessionFile();
    if (!file || existsSync(file)) return;
    const entries = [sessions.getHeader(), ...sessions.getEntries()];
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
    sessions.setSessionFile(file);
  }

  /** Records a run's end, and before that whatever a crash should not lose. A background run's end is drawn in the chat. */
  follow(run: Run): void {
    let recorded = "";
    const record = (snapshot: Snapshot) => {
      const { status, background, session } = snapshot;
      const lasting = present([background && "background", session && "prompted"]).join();
      if (isDrawnInChat(snapshot)) this.write({ runs: summarizeAll([snapshot]), drawn: true });
      else if (status === "idle" || lasting !== recorded)
        this.write({ runs: [{ ...summarize(snapshot, 2000), steps: [] }] });
      recorded = lasting;
    };
    record(run.snapshot);
    run.subscribe(record);
  }

  read(): JournalContents {
    const latest = new Map<string, { run: Snapshot; isElsewhere: boolean }>();
    /** The runs whose ends the model has yet to hear of, and how it was to hear. */
    const undelivered = new Map<string, "message" | "tool result">();
    let flow: string[] = [];
    for (const entry of this.#sessions.getEntries()) {
      if (entry.type === "message" && entry.message.role === "toolResult") {
        for (const [id, way] of undelivered) if (way === "tool result") undelivered.delete(id);
      }
      if (entry.type === "custom_message" && entry.customType === RESULT_MESSAGE) {
        for (const id of (entry.details ?? []) as string[]) undelivered.delete(id);
      }
      const data =
        entry.type === "custom" && entry.customType === JOURNAL_ENTRY ? (entry.data as JournalEntry) : undefined;
      if (data?.session !== this.#sessions.getSessionId()) continue;
      const time = Date.parse(entry.timestamp);
      const isElsewhere = isAnotherLivePi(data.writer, time);
      if (data.flow) flow = isElsewhere ? [] : data.flow;
      for (const id of data.told ?? []) undelivered.delete(id);
      for (const stored of data.runs ?? []) {
        const hasCrashed = stored.status !== "idle" && !isElsewhere;
        const ended = hasCrashed ? { ...stored, ...CRASHED, endedAt: time } : stored;
        const run = continuing(latest.get(stored.id)?.run, ended);
        latest.set(run.id, { run, isElsewhere });
        const modelWaited = run.origin !== "library" && run.origin !== "flow";
        if (run.background || (hasCrashed && modelWaited)) undelivered.set(run.id, "message");
        else if (run.origin === "tool") undelivered.set(run.id, "tool result");
        else undelivered.delete(run.id);
      }
    }
    const all = [...latest.values()];
    return {
      runs: all.flatMap(({ run }) => (run.status === "idle" ? run : [])),
      undelivered: all.flatMap(({ run, isElsewhere }) => (undelivered.has(run.id) && !isElsewhere ? run : [])),
      elsewhere: all.flatMap(({ run }) => (run.status === "idle" ? [] : run)),
      flow,
    };
  }
}

/** After the machine has restarted, the same process id is another program's. */
function isAnotherLivePi(writer: JournalEntry["writer"], writtenAt: number): boolean {
  const isSinceBoot = writtenAt > Date.now() - uptime() * 1000;
  return writer?.host === machineId() && writer.pid !== process.pid && isSinceBoot && isAlive(writer.pid);
}
