import { existsSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { planCall } from "../plan/plan.ts";
import type { Run } from "../run/run.ts";
import type { Snapshot } from "../run/snapshot.ts";
import { tell } from "../session/agent-registry.ts";
import { Delivery } from "../session/delivery.ts";
import { Journal, RESULT } from "../session/journal.ts";
import { reportRuns, titleOf } from "../session/report.ts";
import { startCalls } from "../session/request.ts";
import type { Host } from "../session/session.ts";
import { MAX_RETAINED } from "../supervisor/supervisor.ts";
import { Widget } from "../ui/widget.ts";
import { anticipator } from "./anticipate.ts";
import { control } from "./control.ts";
import type { FlowTool } from "./flow.ts";
import { type Invocation, liveViews, summaries, textResult, withProgress } from "./invocation.ts";
import { CONTROL, type ControlInput, type FlowInput, type SubagentInput } from "./schemas.ts";

/** Where the three tools and /subagents meet: one session's runs, as the main model and the user deal with them. */
export class Desk {
  readonly host: Host;
  readonly #delivery: Delivery;
  readonly anticipate: ReturnType<typeof anticipator>;
  readonly #journal: Journal;
  readonly #widget: Widget | undefined;
  #flows: Promise<FlowTool> | undefined;

  constructor(host: Host) {
    const { pi, ctx, supervisor } = host;
    this.host = host;
    this.#delivery = new Delivery(host);
    this.anticipate = anticipator(host);
    this.#journal = new Journal(pi, ctx);
    this.#widget = ctx.mode === "tui" ? new Widget(pi, ctx.ui, supervisor) : undefined;
    this.#recover();
  }

  async delegate(input: SubagentInput, invocation: Invocation) {
    const { supervisor } = this.host;
    const { chain, background } = input;
    const runs = await startCalls(supervisor, await this.host.parent(invocation.ctx), input, invocation.signal);
    this.#follow(runs, chain);
    if (background) {
      const lines = runs.map(({ snapshot }, index) => `[${index + 1}: ${titleOf(snapshot)}] id=${snapshot.id}`);
      const text = `Started in the background. Each result will arrive as a message; do not poll.\n${lines.join("\n")}`;
      return textResult(text, { runs: liveViews(runs), brief: "In the background:" });
    }
    const done = Promise.all(runs.map((run) => run.done));
    const results = await withProgress(done, supervisor, invocation, () => ({ runs: liveViews(runs), chain }));
    const failed = results.some(({ outcome }) => outcome !== "completed");
    const text = reportRuns(results, supervisor.scratch, failed && this.#declareControl());
    return textResult(text, { runs: summaries(results), chain }, failed);
  }

  control(input: ControlInput, invocation: Invocation) {
    return control(this, input, invocation);
  }

  /** The main model is getting this result from the control tool, and must not get it as a message too. */
  markTold(result: Snapshot): void {
    const told = this.#delivery.mailbox.withdraw(result);
    if (told.length > 0) this.#journal.write({ told });
  }

  async flow(input: FlowInput, invocation: Invocation) {
    // Through the supervisor first: Pi's loader hands out half-loaded modules to imports that overlap.
    this.#flows ??= this.host.supervisor
      .worktrees()
      .then(async () => new (await import("./flow.ts")).FlowTool(this.host, this.#journal));
    return (await this.#flows).execute(input, invocation);
  }

  /** Steers the run if it is going. If it is over, or ends first, starts another in the same conversation. */
  async message(
    id: string,
    text: string,
    sender: { from: string; signal?: AbortSignal; background?: boolean },
  ): Promise<{ run: Run; isNew: boolean }> {
    const { supervisor, ctx } = this.host;
    for (;;) {
      const current = supervisor.run(id);
      if (current?.steer(text, sender.from)) return { run: current, isNew: false };
      await current?.done;
      const last = supervisor.snapshot(id);
      if (!last?.session)
        throw new Error(`Run ${id} ended before it had a conversation; send the task to subagent instead.`);
      const { id: sessionId, file, kept } = last.session;
      if (!existsSync(file))
        throw new Error(`The conversation of run ${id} is gone; send the task to subagent instead.`);
      const options = { session: { id: sessionId, file, kept }, inWorktree: last.inWorktree };
      const plan = await planCall({ ...last.call, prompt: text }, await this.host.parent(ctx), options);
      if (supervisor.run(id)) continue;
      const background = sender.background ?? last.background;
      const run = supervisor.start(plan, { id, background, signal: background ? undefined : sender.signal });
      this.#follow([run]);
      return { run, isNew: true };
    }
  }

  async browse(ctx: ExtensionContext): Promise<void> {
    const { supervisor, roster, onClose } = this.host;
    const agents = roster.read(ctx);
    if (ctx.mode !== "tui") return tell(ctx, (await import("../ui/lists.ts")).listsAsText(supervisor, agents), "info");
    const { Browser } = await import("../ui/browser.ts");
    // Nobody waits for what the user starts here, so it reports like background work.
    const send = (id: string, text: string) => this.message(id, text, { from: "you", background: true });
    this.#widget?.setHidden(true);
    await ctx.ui.custom<void>((tui, theme, keys, done) => {
      onClose.push(done);
      return new Browser({ tui, theme, keys, supervisor, agents, send, done });
    });
    this.#widget?.setHidden(false);
  }

  #follow(runs: Run[], chain = false): void {
    for (const run of runs) this.#journal.follow(run);
    if (!runs[0]?.snapshot.background) return;
    this.#declareControl();
    this.#widget?.add(runs);
    for (const group of chain ? [runs] : runs.map((run) => [run])) this.#delivery.expect(group);
  }

  /** False when the user's --tools or --exclude-tools leaves the control tool out. */
  #declareControl(): boolean {
    const { pi } = this.host;
    if (!pi.getActiveTools().includes(CONTROL.name)) pi.setActiveTools([...pi.getActiveTools(), CONTROL.name]);
    return pi.getActiveTools().includes(CONTROL.name);
  }

  /** Takes up the runs of this session's earlier life, and says what a crash or a restart cut short. */
  #recover(): void {
    const { runs, owed, flow } = this.#journal.read();
    for (const run of runs.slice(-MAX_RETAINED)) this.host.supervisor.retain(run);
    if (runs.some(({ background, outcome }) => background || outcome !== "completed")) this.#declareControl();
    for (const run of owed) {
      this.#journal.write({ runs: [run], drawn: run.outcome === "stopped" });
      this.#delivery.send([run], false);
    }
    if (flow.length === 0) return;
    this.#journal.write({ flow: [] });
    const left = flow.filter((path) => existsSync(path));
    const content = `A subagent flow was cut short when Pi ended. Its unmerged work is in:\n${left.join("\n")}`;
    if (left.length > 0)
      this.host.pi.sendMessage({ customType: RESULT, content, display: true }, { triggerTurn: false });
  }
}
