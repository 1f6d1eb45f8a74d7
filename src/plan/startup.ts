import type { Args } from "@earendil-works/pi-coding-agent";

/** What is known of a Pi from its start. */
export interface Startup {
  /** Empty when Pi is embedded, since the command line is then the host application's. */
  flags: Args;
  /** Whether Pi runs inside another application, through its SDK. */
  isEmbedded: boolean;
  /** Whether Pi had project files to decide on. Files that appear later were never approved. */
  trustWasAsked: boolean;
  /** The tools that were active once every extension had started. Absent if this extension was not there yet. */
  toolsAtStart?: string[];
  /** When Pi loaded its extensions. */
  loadedAt: number;
}
