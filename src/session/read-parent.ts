import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Parent, Startup } from "../plan/parent.ts";
import { allows } from "../tool-filter.ts";
import type { AgentRegistry } from "./agent-registry.ts";

/** Copies what planning needs to know of this Pi at this moment. */
export async function readParent(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  { flags, trustWasAsked }: Startup,
  registry: AgentRegistry,
): Promise<Parent> {
  const { sessionManager, modelRegistry, model } = ctx;
  const { settings, catalog, guards } = registry.read(ctx);
  const active = new Set(pi.getActiveTools());
  const tools = pi.getAllTools().filter(({ name }) => !guards.tools || allows(guards.tools, name));
  const trusted = ctx.isProjectTrusted();
  const nothingWasDecided = trusted && !trustWasAsked;
  return {
    ...{ flags, guards, settings, catalog, model },
    cwd: realpathSync.native(ctx.cwd),
    agentDir: resolve(getAgentDir()),
    sessionId: sessionManager.getSessionId(),
    sessionFile: process.env.PI_SUBAGENT_TEMPORARY === "true" ? undefined : sessionManager.getSessionFile(),
    history: beforeOpenCalls(sessionManager.getBranch()),
    thinking: pi.getThinkingLevel(),
    models: modelRegistry.getAvailable(),
    modelIsListed: model !== undefined && modelRegistry.find(model.provider, model.id) !== undefined,
    tools: Object.fromEntries(tools.map(({ name }) => [name, active.has(name)])),
    approved: nothingWasDecided ? flags.projectTrustOverride : trusted,
    approvedAgents: registry.approvedByFlag,
    apiKey: flags.apiKey || guards.depth > 0 ? await keyInMemory(ctx) : undefined,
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
