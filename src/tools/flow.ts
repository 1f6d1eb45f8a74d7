import { Flow, type FlowContext } from "../flow/flow.ts";
import { isOver, type Unit } from "../flow/units.ts";
import { checkMayWrite } from "../plan/powers.ts";
import type { Run } from "../run/run.ts";
import { summarize } from "../run/snapshot.ts";
import type { SubagentSession } from "../session/session.ts";
import { type Section, withinLimits } from "../session/size-limit.ts";
import { remainsOf, whereIs } from "../session/worktree-report.ts";
import { oneLine, present } from "../text.ts";
import type { Details } from "../ui/block.ts";
import { type Invocation, textResult, withProgress } from "./invocation.ts";
import type { FlowInput } from "./schemas.ts";
import { validate } from "./validate.ts";

/** The `subagent_flow` tool. It keeps a blocked flow from one call to the next. */
export class FlowTool {
  readonly #session: SubagentSession;
  #blocked: Flow | undefined;

  constructor(session: SubagentSession) {
    this.#session = session;
  }

  /** The tool is sequential, so Pi never runs two of its calls at once. */
  async execute({ units, guidance, model }: FlowInput, invocation: Invocation) {
    const session = this.#session;
    const { supervisor } = session;
    const { ctx, signal = new AbortController().signal } = invocation;
    const [starts, repairs] = [units !== undefined, Boolean(guidance?.trim())];
    if (starts === repairs) throw new Error('Send either "units" to start a flow, or "guidance" to repair one.');
    const parent = await session.readParent();
    checkMayWrite(parent, "A flow");
    if (!ctx.tools.some(({ name }) => name === "bash"))
      throw new Error("A flow validates through the bash tool, which is not active.");
    const context: FlowContext = {
      parent,
      signal,
      validate: (...args) => validate(...args, invocation),
      start: async (call, plan) => (await session.start({ calls: [call] }, { origin: "flow", signal, plan }))[0] as Run,
      prepare: (call, until, plan) => session.prepare(call, until, plan),
    };

    const specs = units?.map((unit) => ({ model, ...unit }));
    const flow = specs ? await Flow.plan(specs, supervisor, parent) : this.#blocked;
    if (!flow) throw new Error('No unit is blocked; send "units" to start a flow.');
    const abandoned = units && this.#blocked;
    this.#blocked = undefined;
    await abandoned?.end();

    let recorded = "";
    flow.onChange = () => {
      const open = flow.units.filter((unit) => !isOver(unit));
      const paths = open.flatMap(({ worktree }) => worktree?.path ?? []);
      if (String(paths) !== recorded) session.journal.write({ flow: paths });
      recorded = String(paths);
    };
    const work = units ? flow.start(context) : flow.repair(context, guidance ?? "", model);
    await withProgress(work, supervisor, invocation, () => detailsOf(flow));
    if (flow.blocked) this.#blocked = flow;

    const sections = describe(flow);
    if (abandoned) sections.push(...describe(abandoned, "\nThe flow that was blocked before this one is given up:\n"));
    const succeeded = flow.units.every(({ stage }) => stage === "merged" || stage === "done");
    return textResult(withinLimits(sections, supervisor.scratch), detailsOf(flow), !succeeded);
  }
}

function describe(flow: Flow, lead = ""): Section[] {
  const countOf = (wanted: Unit["stage"]) => flow.units.filter(({ stage }) => stage === wanted).length;
  const empty = countOf("done") > 0 ? `; ${countOf("done")} had no commits` : "";
  const total = `${lead}${countOf("merged")}/${flow.units.length} merged into ${flow.branch}${empty}`;
  const repair = '\nThe blocked unit has one repair: call subagent_flow again with "guidance" alone.';
  return [
    { status: total, body: [] },
    ...flow.units.map((unit) => ({
      status: `\n[${oneLine(unit.spec.id, 100)}] ${unit.stage}:`,
      body: [...aboutUnit(unit), ...(unit.implementer?.snapshot.notes ?? []).map((note) => `Note: ${note}`)],
    })),
    ...(flow.blocked ? [{ status: repair, body: [] }] : []),
  ];
}

function aboutUnit(unit: Unit): string[] {
  const { stage, tip, evidence, worktree, disposal, leftBehind, implementer } = unit;
  const output = implementer?.snapshot.output ?? "";
  if (disposal) return [`Merged at ${tip}.`, ...remainsOf(disposal), output];
  const open = isOver(unit) ? undefined : worktree;
  const place = leftBehind ?? (open && { path: open.path, branch: open.branch, summary: "" });
  if (stage === "done") return ["Validated, with no commits to merge.", ...(place ? whereIs(place) : []), output];
  return present([evidence, ...(place ? whereIs(place) : ["It left no work."])]);
}

function detailsOf({ units, branch }: Flow): Details {
  const viewOf = (run: Run | undefined) => (run ? { ...summarize(run.snapshot, 1000), worktree: undefined } : []);
  const views = units.map(({ spec, stage, evidence, leftBehind, implementer, reviewer }) => {
    const runs = [implementer, reviewer].flatMap(viewOf);
    return { name: oneLine(spec.name ?? spec.id, 29), stage, evidence, kept: leftBehind, runs };
  });
  return { runs: [], branch, units: views };
}
