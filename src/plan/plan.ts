import type { Agent } from "../agents/agent.ts";
import { type Asker, findAgent, mayCall } from "../agents/catalog.ts";
import type { BootSpec, ChildSpec, ProcessSpec } from "../child/spec.ts";
import { messageOf } from "../errors.ts";
import { checkGuards, childGuardVariables } from "../guards.ts";
import type { GuestConfig, ToolPolicy } from "../guest/protocol.ts";
import { logFile } from "../log.ts";
import { isInside, resolvePath } from "../paths.ts";
import { RULES } from "../settings.ts";
import type { SessionFile } from "../store/session-file.ts";
import type { Call } from "./call.ts";
import { sessionFor } from "./conversation.ts";
import { chooseExtensions } from "./extensions.ts";
import { extensionFlagsOf, inheritFlags } from "./flags.ts";
import { type FolderPlan, planFolder } from "./folder.ts";
import { choiceOf, chooseModels } from "./models.ts";
import type { Parent } from "./parent.ts";
import { checkMayWrite } from "./powers.ts";
import { parseSchema } from "./schema.ts";
import { chooseTools } from "./tools.ts";
import { trustFor } from "./trust.ts";
import { chooseWorkplace, type Workplace } from "./workplace.ts";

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
  clocks: Pick<Call, "inactivityTimeout" | "timeout">;
  notes: string[];
  /** A class of model, such as `fast`, that the call asks for and the user has not defined. */
  undefinedClass?: string;
}

export interface PlanOptions {
  asker?: Asker;
  /** The folder in a worktree where an earlier run worked, whose work this one goes on with. */
  worktreeFolder?: string;
  /** An unnamed conversation outlasts the parent session only when its run is in the background. */
  background?: boolean;
  /** The conversation to continue. */
  session?: SessionFile;
  /** The definition to use in place of the catalog's. */
  agent?: Agent;
  /** Throws when the parent's own gates keep it from using these tools in a folder outside its own. */
  checkFolder?(folder: string, tools: ToolPolicy): Promise<void>;
}

/** A call that cannot run resolves with the error that says why. It still becomes a run, which fails. */
export function planCall(call: Call, parent: Parent, options: PlanOptions = {}): Promise<Plan | Error> {
  return makePlan(call, parent, options).catch((error) => new Error(messageOf(error)));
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
  const cwd = parent.workFolder ? resolvePath(call.cwd ?? ".", parent.workFolder) : call.cwd;
  const asked = chooseWorkplace({ ...call, cwd }, agent, parent, options.worktreeFolder);
  const folder = planFolder(asked, agent, parent);
  const { workplace } = folder;
  const existsToWrite = workplace.isolated || (workplace.inWorktree === true && agent.isolation !== undefined);
  if (existsToWrite) checkMayWrite(parent, "A call in a worktree");
  const { models, undefinedClass, notes: modelNotes } = await chooseModels(call, agent, parent, asker);
  const tools = chooseTools(agent, parent);
  if (!isInside(parent.cwd, asked.source)) await options.checkFolder?.(asked.source, tools.policy);

  const session = options.session ?? sessionFor(call, agent, asked.cwd, parent);
  const keepsSession = session?.kept ?? (options.background === true && parent.sessionFile !== undefined);
  const guest: GuestConfig = {
    models,
    apiKey: models.some(({ provider }) => provider === parent.apiKey?.provider) ? parent.apiKey : undefined,
    tools: { ...tools.policy, existsToWrite, ownExtensions: agent.extensions !== undefined },
    role: agent,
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
  const child = { process: await planProcess(agent, folder, parent), guest };
  const limit = (key: "inactivityTimeout" | "timeout") => call[key] ?? agent[key] ?? settings[key];
  const clocks = { inactivityTimeout: limit("inactivityTimeout"), timeout: limit("timeout") };
  const notes = [...modelNotes, ...tools.notes];
  return { call, agent, parent, workplace, child, session, keepsSession, clocks, notes, undefinedClass };
}

async function planProcess(agent: Agent | undefined, folder: FolderPlan, parent: Parent): Promise<ProcessSpec> {
  const { workplace } = folder;
  const log = logFile();
  return {
    command: commandOf(agent, parent),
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
    extensionFlags: extensionFlagsOf(parent.flags, parent.hasLeftPlanMode),
  };
}

/** A worktree lacks a program that lies in an ignored folder, so a relative path starts from the parent's folder. */
function commandOf(agent: Agent | undefined, { settings, cwd }: Parent): string[] | undefined {
  const command = agent?.command ?? settings.command;
  if (command?.length === 0) throw new Error(`The setting subagent.command must be ${RULES.command[0]}.`);
  return command?.map((word, index) => (index === 0 && /[\\/]/.test(word) ? resolvePath(word, cwd) : word));
}

/** Whether a fork can begin its requests as its parent does. Another model has no cache of them to read. */
export function sharesCache({ agent, parent, child }: Plan): boolean {
  const [{ provider, id }] = child.guest.models;
  const hasOwnPrompt = agent.systemPrompt === "replace" || agent.contextFiles === false;
  return !hasOwnPrompt && provider === parent.model?.provider && id === parent.model.id;
}
