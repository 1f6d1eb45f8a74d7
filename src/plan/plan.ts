import { existsSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Agent } from "../agents/agent.ts";
import { findAgent } from "../agents/catalog.ts";
import { childArguments, locate, thisPi } from "../child/arguments.ts";
import type { Launch } from "../child/child.ts";
import { messageOf } from "../errors.ts";
import { descend } from "../guards.ts";
import type { GuestConfig } from "../guest/protocol.ts";
import type { SessionFile } from "../store/session-file.ts";
import { namedSession } from "../store/session-file.ts";
import { clip } from "../text.ts";
import { type Call, handleOf } from "./call.ts";
import { extensionsFor, toolsFor } from "./capabilities.ts";
import { chooseModel } from "./models.ts";
import type { Parent } from "./parent.ts";

/** A call with every default applied. */
export interface Plan {
  call: Call;
  agent: Agent;
  parent: Parent;
  /** Without the session file, which may not exist yet. */
  launch: Launch;
  brief: GuestConfig;
  model: string;
  thinking: string;
  /** The conversation to create or continue. Absent for a new unnamed one. */
  session?: SessionFile;
  /** Whether a new unnamed conversation outlasts the parent session. */
  keep: boolean;
  /** Whether the run gets a worktree of its own. */
  isolated: boolean;
  inWorktree?: boolean;
  /** Whether the child runs in the parent's folder or a worktree of it, where starting early is safe. */
  atHome: boolean;
  inactivityTimeout?: number;
  timeout?: number;
  notes: string[];
}

/** A call that cannot run. It still becomes a run, which fails with this cause. */
export interface Refusal {
  call: Call;
  cause: string;
}

export interface PlanOptions {
  keep?: boolean;
  /** Continue this conversation. */
  session?: SessionFile;
  /** Use this definition instead of the catalog's. */
  agent?: Agent;
  /** `cwd` is in a worktree of the parent's folder, which the caller looks after. */
  inWorktree?: boolean;
}

export function planCall(call: Call, parent: Parent, options: PlanOptions = {}): Promise<Plan | Refusal> {
  return makePlan(call, parent, options).catch((error) => ({ call, cause: messageOf(error) }));
}

async function makePlan(call: Call, parent: Parent, options: PlanOptions): Promise<Plan> {
  const { settings, flags, sessionFile } = parent;
  const agent = options.agent ?? findAgent(parent.catalog, call.agent);
  const guardEnv = descend(parent.guards, agent.name);
  const cwd = folderFor(call, parent);
  const atHome = options.inWorktree === true || cwd === parent.cwd;
  const { note, ...choice } = await chooseModel(call.model, agent, parent);
  const { required, inherited, declareMcp, notes, ...toolset } = toolsFor(agent, parent);
  const approve = flags.projectTrustOverride === false ? false : atHome ? parent.approved : undefined;
  const args = childArguments({ ...choice, ...toolset, extensions: extensionsFor(agent, parent), approve }, flags);
  const handle = handleOf(call);
  return {
    call,
    agent,
    parent,
    launch: {
      argv: [...(settings.command ?? thisPi()), ...args],
      cwd,
      env: {
        ...process.env,
        ...guardEnv,
        PI_OFFLINE: "1",
        PI_CODING_AGENT_DIR: resolve(getAgentDir()),
        PI_SUBAGENT_PROJECT_AGENTS: String(parent.approvedAgents),
      },
    },
    brief: {
      body: agent.body,
      required,
      inherited,
      declareMcp,
      skills: agent.skills,
      maxTurns: agent.maxTurns ?? settings.maxTurns,
      maxCost: agent.maxCost ?? settings.maxCost,
      apiKey: parent.apiKey?.provider === choice.provider ? parent.apiKey.key : undefined,
    },
    model: `${choice.provider}/${choice.model}`,
    thinking: choice.thinking,
    session: options.session ?? (handle ? namedSession(parent, cwd, agent.name, handle) : undefined),
    keep: options.keep === true && sessionFile !== undefined,
    isolated: agent.isolation === "worktree" && !options.inWorktree,
    inWorktree: options.inWorktree,
    atHome,
    inactivityTimeout: call.inactivityTimeout ?? agent.inactivityTimeout ?? settings.inactivityTimeout,
    timeout: call.timeout ?? agent.timeout ?? settings.timeout,
    notes: note ? [note, ...notes] : notes,
  };
}

function folderFor({ cwd }: Call, parent: Parent): string {
  const path = cwd ? locate(cwd, parent.cwd) : parent.cwd;
  if (existsSync(path) && statSync(path).isDirectory()) return realpathSync.native(path);
  throw new Error(`The cwd "${clip(path, 300)}" is not a folder.`);
}
