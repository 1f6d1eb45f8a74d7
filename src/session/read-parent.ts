import { realpathSync } from "node:fs";
import type { AgentSession, ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { gatesOf } from "../gates.ts";
import { fullName } from "../guest/protocol.ts";
import { handleOf } from "../plan/call.ts";
import type { Parent } from "../plan/parent.ts";
import { readPowers } from "../plan/powers.ts";
import type { Startup } from "../plan/startup.ts";
import type { Snapshot } from "../run/snapshot.ts";
import type { AgentRegistry } from "./agent-registry.ts";

interface Sources {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  piSession: AgentSession;
  findLostGate(): string | undefined;
  startup: Startup;
  registry: AgentRegistry;
}

/** Copies what planning needs to know of this Pi at this moment. `runs` are the session's finished ones. */
export async function readParent(
  { pi, ctx, piSession, findLostGate, startup, registry }: Sources,
  runs: Snapshot[],
): Promise<Parent> {
  const { sessionManager, modelRegistry, scopedModels } = ctx;
  const { flags, trustWasAsked } = startup;
  const configuration = registry.read(ctx);
  const { settings, guards } = configuration;
  const { defaultTools, enabledModels = [] } = pi.getSettings();
  const tools = { all: pi.getAllTools(), active: pi.getActiveTools(), defaultTools };
  const trusted = ctx.isProjectTrusted();
  const nothingWasDecided = trusted && !trustWasAsked;
  const conversations = runs.flatMap(({ agent, call, session, worktree }) =>
    session ? { id: session.id, agent, handle: handleOf(call), cwd: call.cwd, branch: worktree?.branch } : [],
  );
  return {
    ...configuration,
    flags,
    ...readPowers({ ...tools, lostGate: findLostGate(), startup, guards, settings }),
    cwd: realpathSync.native(ctx.cwd),
    workFolder: process.env.PI_SUBAGENT_WORK_FOLDER || undefined,
    originalCwd: sessionManager.getHeader()?.cwd ?? ctx.cwd,
    sessionId: sessionManager.getSessionId(),
    sessionFile: process.env.PI_SUBAGENT_TEMPORARY === "true" ? undefined : sessionManager.getSessionFile(),
    history: beforeOpenCalls(sessionManager.getBranch()),
    hasGates: gatesOf(piSession).length > 0,
    systemPrompt: ctx.getSystemPrompt(),
    conversations: conversations.reverse(),
    approved: nothingWasDecided ? flags.projectTrustOverride : trusted,
    approvedAgents: registry.approvedByFlag,
    model: ctx.model,
    thinking: pi.getThinkingLevel(),
    models: modelRegistry.getAvailable(),
    allModels: modelRegistry.getAll(),
    enabledModels: scopedModels.length > 0 ? scopedModels.map(({ model }) => fullName(model)) : enabledModels,
    extensionProviders: modelRegistry.getRegisteredProviderIds(),
    apiKey: flags.apiKey || guards.depth > 0 || startup.isEmbedded ? await keyInMemory(ctx) : undefined,
  };
}

/** The key that --api-key gave to this Pi, or that its parent passed on. */
async function keyInMemory({ modelRegistry }: ExtensionContext): Promise<Parent["apiKey"]> {
  const providers = new Set(modelRegistry.getAvailable().map(({ provider }) => provider));
  const provider = [...providers].find((each) => modelRegistry.getProviderAuthStatus(each).source === "runtime");
  const key = provider && (await modelRegistry.getApiKeyForProvider(provider));
  return provider && key ? { provider, key } : undefined;
}

/** A child would be shown made-up errors for tool calls that have no result yet, its own among them. */
function beforeOpenCalls(branch: SessionEntry[]): SessionEntry[] {
  const answered = new Set<string>();
  for (let index = branch.length - 1; index >= 0; index--) {
    const entry = branch[index];
    if (entry?.type !== "message") continue;
    const { message } = entry;
    if (message.role === "user") break;
    if (message.role === "toolResult") answered.add(message.toolCallId);
    if (message.role !== "assistant") continue;
    return message.content.some((block) => block.type === "toolCall" && !answered.has(block.id))
      ? branch.slice(0, index)
      : branch;
  }
  return branch;
}
