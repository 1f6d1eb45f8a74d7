import { summarizeAll } from "../run/snapshot.ts";
import { canControl } from "../session/delivery.ts";
import { headerOf, reportRuns } from "../session/report.ts";
import type { StartOptions, SubagentSession } from "../session/session.ts";
import { folderGate } from "./folder-gate.ts";
import { type Invocation, liveViews, textResult, withProgress } from "./invocation.ts";
import type { SubagentInput } from "./schemas.ts";
import { type ScriptRuns, scriptResult } from "./scripts.ts";

const FORGOT_CHAIN = 'Note: {previous} stayed as it is, and the calls ran at once, since "chain" was not set.';

/** How a tool call starts runs. A script waits for its runs' values, so those cannot be sent to the background. */
export function startOptions(session: SubagentSession, invocation: Invocation, onBackground: () => void): StartOptions {
  const { signal, script } = invocation;
  const plan = { checkFolder: folderGate(session.piSession, invocation) };
  return script ? { origin: "script", signal, plan } : { origin: "tool", signal, plan, onBackground };
}

/** The `subagent` tool. */
export async function delegate(
  session: SubagentSession,
  input: SubagentInput,
  invocation: Invocation,
  scripts?: ScriptRuns,
) {
  const { supervisor } = session;
  const { chain, background } = input;
  const { script } = invocation;
  const calls = script ? input.calls.filter(({ items }) => items?.length !== 0) : input.calls;
  const moved = Promise.withResolvers<void>();
  const runs = await session.start({ ...input, calls }, startOptions(session, invocation, moved.resolve));
  if (script) scripts?.add(script, runs);
  const forScript = () => (script ? { structuredContent: scriptResult(runs.map(({ snapshot }) => snapshot)) } : {});

  const forgotChain = !chain && calls.slice(1).some(({ prompt }) => prompt.includes("{previous}"));
  const hint = forgotChain ? `\n\n${FORGOT_CHAIN}` : "";

  const wait = () => Promise.race([Promise.all(runs.map((run) => run.done)), moved.promise]);
  const results = background
    ? undefined
    : await withProgress(wait(), supervisor, invocation, () => ({ runs: liveViews(runs), chain }));
  if (!results) {
    const start = background ? "Started in the background." : "The user sent this call to the background.";
    const lines = runs.map(({ snapshot }, index) => headerOf(snapshot, index));
    const text = `${start} Each result will arrive as a message; do not poll.\n${lines.join("\n")}${hint}`;
    return { ...textResult(text, { runs: liveViews(runs), brief: "In the background:" }), ...forScript() };
  }
  const failed = results.some(({ outcome }) => outcome !== "completed");
  const text = reportRuns(results, supervisor.scratch, canControl(session.pi)) + hint;
  return { ...textResult(text, { runs: summarizeAll(results), chain }, failed), ...forScript() };
}
