import type { Agent } from "../agents/agent.ts";
import { findAgent } from "../agents/catalog.ts";
import type { ChildSpec, ProcessSpec } from "../child/spec.ts";
import { messageOf } from "../errors.ts";
import { checkGuards, childGuardVariables } from "../guards.ts";
import type { GuestConfig } from "../guest/protocol.ts";
import { logFile } from "../log.ts";
import type { SessionFile } from "../store/session-file.ts";
import { namedSession } from "../store/session-file.ts";
import type { Call } from "./call.ts";
import { handleOf } from "./call.ts";
import { chooseExtensions } from "./extensions.ts";
import { inheritFlags } from "./flags.ts";
import { chooseModel } from "./models.ts";
import type { Parent } from "./parent.ts";
import { chooseTools } from "./tools.ts";
import type { Workplace, WorkplaceOptions } from "./workplace.ts";
import { chooseWorkplace } from "./workplace.ts";

/** A call with every default applied. */
export interface Plan {
  call: Call;
  agent: Agent;
  parent: Parent;
  workplace: Workplace;
  /** A lease adds the session file, and moves the child into its worktree. */
  child: ChildSpec;
  /** The conversation to create or continue. Absent for a new unnamed one. */
  session?: SessionFile;
  /** Whether the conversation outlasts the parent session. */
  keepsSession: boolean;
  inactivityTimeout?: number;
  timeout?: number;
  notes: string[];
}

/** A call that cannot run. It still becomes a run, which fails with this cause. */
export interface Refusal {
  cause: string;
}

export interface PlanOptions extends WorkplaceOptions {
  /** An unnamed conversation outlasts the parent session only when its run is in the background. */
  background?: boolean;
  /** The conversation to continue. */
  session?: SessionFile;
  /** The definition to use in place of the catalog's. */
  agent?: Agent;
}

export function planCall(call: Call, parent: Parent, options: PlanOptions = {}): Promise<Plan | Refusal> {
  return makePlan(call, parent, options).catch((error) => ({ cause: messageOf(error) }));
}

export function isRefusal(plan: Plan | Refusal): plan is Refusal {
  return "cause" in plan;
}

/** Whether the child runs in the parent's own folder, or in a worktree of it. */
export function isInParentFolder({ workplace, parent }: Pick<Plan, "workplace" | "parent">): boolean {
  return workplace.source === parent.cwd;
}

async function makePlan(call: Call, parent: Parent, options: PlanOptions): Promise<Plan> {
  const { settings, guards } = parent;
  const agent = options.agent ?? findAgent(parent.catalog, call.agent);
  checkGuards(guards, agent.name);
  const workplace = await chooseWorkplace(call, agent, parent, options);
  const { model, note } = await chooseModel(call.model, agent, parent);
  const tools = chooseTools(agent, parent);
  const handle = handleOf(call);
  const session = options.session ?? (handle ? namedSession(parent, workplace.cwd, agent.name, handle) : undefined);
  const keepsSession = session?.kept ?? (options.background === true && parent.sessionFile !== undefined);
  const guest: GuestConfig = {
    model,
    apiKey: parent.apiKey?.provider === model.provider ? parent.apiKey.key : undefined,
    tools: tools.policy,
    body: agent.body,
    skills: agent.skills,
    maxTurns: agent.maxTurns ?? settings.maxTurns,
    maxCost: agent.maxCost ?? settings.maxCost,
    env: {
      PI_SUBAGENT_STACK: JSON.stringify([...guards.stack, agent.name]),
      PI_SUBAGENT_TEMPORARY: String(!keepsSession),
    },
  };
  return {
    ...{ call, agent, parent, workplace, session, keepsSession },
    child: { process: planProcess(agent, workplace, parent), guest },
    inactivityTimeout: call.inactivityTimeout ?? agent.inactivityTimeout ?? settings.inactivityTimeout,
    timeout: call.timeout ?? agent.timeout ?? settings.timeout,
    notes: note ? [note, ...tools.notes] : tools.notes,
  };
}

function planProcess(agent: Agent, workplace: Workplace, parent: Parent): ProcessSpec {
  const log = logFile();
  return {
    command: parent.settings.command,
    cwd: workplace.cwd,
    agentDir: parent.agentDir,
    env: {
      ...childGuardVariables(parent.guards),
      ...(log && { PI_SUBAGENT_LOG: log }),
      PI_OFFLINE: "1",
      PI_SUBAGENT_PROJECT_AGENTS: String(parent.approvedAgents),
    },
    ...chooseExtensions(agent, parent),
    approve: trustFor(workplace, parent),
    flags: inheritFlags(parent.flags),
  };
}

/** A refusal on the command line holds everywhere. Any other decision was made for the parent's folder alone. */
function trustFor(workplace: Workplace, parent: Parent): boolean | undefined {
  if (parent.flags.projectTrustOverride === false) return false;
  return isInParentFolder({ workplace, parent }) ? parent.approved : undefined;
}
