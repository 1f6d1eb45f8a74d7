import type { Guest } from "./protocol.ts";

/** How long an extension that interrupted the run, or compacted it, has to make it go on. */
const RESUME_MS = 2000;

/** Tells the parent when the run is really over. Pi also settles when an extension compacts and then resumes. */
export function reportIdle({ pi, session, emit }: Guest): void {
  let cancel = () => {};
  const report = () => {
    if (session.isIdle) emit({ type: "idle" });
  };
  const reportAfterPause = () => {
    const timer = setTimeout(report, RESUME_MS);
    cancel = () => clearTimeout(timer);
  };
  const reportAtOnce = () => {
    const immediate = setImmediate(report);
    cancel = () => clearImmediate(immediate);
  };
  /** Whether an extension has sent a prompt that has not started a run yet. */
  let isPromptComing = false;
  pi.on("input", ({ source }) => {
    isPromptComing ||= source === "extension" && session.isIdle;
    if (!isPromptComing) return;
    cancel();
    reportAfterPause();
  });
  session.subscribe((event) => {
    const endsRun = event.type === "agent_settled";
    if (!endsRun && event.type !== "agent_start" && event.type !== "compaction_end") return;
    cancel();
    if (event.type === "agent_start") isPromptComing = false;
    else if (endsRun && !event.aborted && !isPromptComing) reportAtOnce();
    else reportAfterPause();
  });
}
