import type { Agent } from "../agents/agent.ts";
import { findAgent, mayCall } from "../agents/catalog.ts";
import type { BootSpec, ChildSpec, ProcessSpec } from "../child/spec.ts";
import { messageOf } from "../errors.ts";
import { isInside } from "../files.ts";
import { checkGuards, childGuardVariables } from "../guards.ts";
import type { GuestConfig, ToolPolicy } from "../guest/protocol.ts";
import { logFile } from "../log.ts";
import type { SessionFile } from "../store/session-file.ts";
import type { Call } from "./call.ts";
import { sessionFor } from "./conversation.ts";
import { chooseExtensions } from "./extensions.ts";
import { extensionFlagsOf, inheritFlags, locate } from "./flags.ts";
import type { FolderPlan } from "./folder.ts";
import { planFolder } from "./folder.ts";
import { choiceOf, chooseModels } from "./models.ts";
import type { Parent } from "./parent.ts";
import { checkMayWrite } from "./powers.ts";
import { parseSchema } from "./schema.ts";
import { chooseTools } from "./tools.ts";
import { trustFor } from "./trust.ts";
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
  /** A class of model, such as `fast`, that the call asks for and the user has not defined. */
  undefinedClass?: string;
}

/** A call that cannot run. It still becomes a run, which fails with this cause. */
export interface Refusal {
  cause: string;
}

export interface PlanOptions extends WorkplaceOptions {
  /** Who makes the call. A model is held to more rules than the user or another extension. */
  asker?: "model" | "user";
  /** An unnamed conversation outlasts the parent session only when its run is in the background. */
  background?: boolean;
  /** The conversation to continue. */
  session?: SessionFile;
  /** The definition to use in place of the catalog's. */
  agent?: Agent;
  /** Throws when the parent's own gates keep it from using these tools in a folder outside its own. */
  checkFolder?(folder: string, tools: ToolPolicy): Promise<void>;
}

export function planCall(call: Call, parent: Parent, options: PlanOptions = {}): Promise<Plan | Refusal> {
  return makePlan(call, parent, options).catch((error) => ({ cause: messageOf(error) }));
}

export function isRefusal(plan: Plan | Refusal): plan is Refusal {
  return "cause" in plan;
}

/** The child that fits any call in the parent's folder whose agent has no extensions or command of its own. */
export async function planSpare(parent: Parent): Promise<BootSpec | undefined> {
  const workplace = { cwd: parent.cwd, source: parent.cwd, isolated: false };
  const process = await planProcess(undefined, { workplace, guest: {} }, parent);
  return parent.model && { process, guest: { models: [choiceOf(parent.model, parent.thinking, parent)] } };
}

async function makePlan(call: Call, parent: Parent, options: PlanOptions): Promise<Plan> {
  const { settings, guards } = parent;
  const { asker = "model" } = options;
  const agent = options.agent ?? findAgent(parent.catalog, call.agent, asker);
  checkGuards(guards, agent.name);
  if (!mayCall(guards, agent)) throw new Error(`This agent may call only ${guards.agents?.join(", ")}.`);
  const cwd = parent.workFolder ? locate(call.cwd ?? ".", parent.workFolder) : call.cwd;
  const asked = await chooseWorkplace({ ...call, cwd }, agent, parent, options);
  const folder = planFolder(asked, agent, parent);
  const { workplace } = folder;
  const existsToWrite = workplace.isolated || (workplace.inWorktree === true && agent.isolation !== undefined);
  if (existsToWrite) checkMayWrite(parent, "A call in a worktree");
  const { models, undefinedClass, notes: modelNotes } = await chooseModels(call, agent, parent, asker === "model");
  const tools = chooseTools(agent, parent);
  if (!isInside(parent.cwd, workplace.source)) await options.checkFolder?.(workplace.source, tools.policy);

  const session = options.session ?? sessionFor(call, agent, asked.cwd, parent);
  const keepsSession = session?.kept ?? (options.background === true && parent.sessionFile !== undefined);
  const guest: GuestConfig = {
    models,
    apiKey: models.some(({ provider }) => provider === parent.apiKey?.provider) ? parent.apiKey : undefined,
    tools: { ...tools.policy, existsToWrite, ownExtensions: agent.extensions !== undefined },
    role: {
      body: agent.body,
      skills: agent.skills,
      contextFiles: agent.contextFiles,
      systemPrompt: agent.systemPrompt,
    },
    schema: call.schema === undefined ? undefined : parseSchema(call.schema),
    parentPrompt: call.initialContext === "parent" ? parent.systemPrompt : undefined,
    ...folder.guest,
    maxTurns: agent.maxTurns ?? settings.maxTurns,
    maxCost: agent.maxCost ?? settings.maxCost,
    budgets: guards.budgets,
    env: {
      PI_SUBAGENT_STACK: JSON.stringify([...guards.stack, agent.name]),
      PI_SUBAGENT_AGENTS: JSON.stringify(agent.subagents) ?? "",
      PI_SUBAGENT_WORK_FOLDER: "",
      PI_SUBAGENT_TEMPORARY: String(!keepsSession),
    },
  };
  return {
    ...{ call, agent, parent, workplace, session, keepsSession, undefinedClass },
    child: { process: await planProcess(agent, folder, parent), guest },
    inactivityTimeout: call.inactivityTimeout ?? agent.inactivityTimeout ?? settings.inactivityTimeout,
    timeout: call.timeout ?? agent.timeout ?? settings.timeout,
    notes: [...modelNotes, ...tools.notes],
  };
}

async function planProcess(agent: Agent | undefined, folder: FolderPlan, parent: Parent): Promise<ProcessSpec> {
  const { workplace } = folder;
  const log = logFile();
  return {
    command: agent?.command ?? parent.settings.command,
    cwd: workplace.cwd,
    agentDir: parent.agentDir,
    env: {
      ...childGuardVariables(parent.guards),
      ...(log && { PI_SUBAGENT_LOG: log }),
      PI_OFFLINE: "1",
      PI_SUBAGENT_CHILD: "1",
      PI_SUBAGENT_PROJECT_AGENTS: String(parent.approvedAgents),
    },
    ...(await chooseExtensions(agent, folder, parent)),
    approve: trustFor(workplace, parent),
    flags: inheritFlags(parent.flags),
    extensionFlags: extensionFlagsOf(parent.flags),
  };
}

/** Whether a fork can begin its requests as its parent does. Another model has no cache of them to read. */
export function sharesCache({ agent, parent, child }: Plan): boolean {
  const [{ provider, id }] = child.guest.models;
  const hasOwnPrompt = agent.systemPrompt === "replace" || agent.contextFiles === false;
  return !hasOwnPrompt && provider === parent.model?.provider && id === parent.model.id;
}
