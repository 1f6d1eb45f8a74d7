import { realpathSync } from "node:fs";
import type {
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
  SessionShutdownEvent,
} from "@earendil-works/pi-coding-agent";
import type { Bootstrap } from "../bootstrap.ts";
import type { Parent } from "../plan/parent.ts";
import { readSettings } from "../settings.ts";
import { Supervisor } from "../supervisor/supervisor.ts";
import { count } from "../text.ts";
import type { AgentRegistry } from "./agent-registry.ts";
import { askInTurn } from "./dialog-queue.ts";

const ENDINGS: Record<SessionShutdownEvent["reason"], string> = {
  quit: "Pi quit",
  reload: "Pi reloaded",
  new: "the user left this session",
  resume: "the user left this session",
  fork: "the user forked this session",
};

/** A supervisor, tied to the life of one Pi session. The tools and the library both start here. */
export class Host {
  readonly pi: ExtensionAPI;
  /** Valid until `close` has resolved, and by then nothing is left that could use it. */
  readonly ctx: ExtensionContext;
  readonly link: Bootstrap;
  readonly roster: AgentRegistry;
  readonly supervisor: Supervisor;
  /** Run at shutdown, when every run has ended and `pi` still works. */
  readonly onClose: (() => void)[] = [];
  closing = false;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, link: Bootstrap, roster: AgentRegistry) {
    this.pi = pi;
    this.ctx = ctx;
    this.link = link;
    this.roster = roster;
    this.supervisor = new Supervisor({
      sessionId: ctx.sessionManager.getSessionId(),
      poolSize: () => readSettings(pi.getSettings()).settings.maxConcurrent,
      ask: askInTurn(ctx),
      onUsage: (record) => pi.appendUsage(record),
      eagerUsage: link.guards.depth > 0,
    });
    const confirmLeaving = async () => {
      const running = this.supervisor.active().length;
      if (running === 0 || !ctx.hasUI) return undefined;
      return {
        cancel: !(await ctx.ui.confirm(`Stop ${count(running, "subagent")}?`, "Leaving this session ends their work.")),
      };
    };
    pi.on("session_before_switch", confirmLeaving);
    pi.on("session_before_fork", confirmLeaving);
  }

  async parent(ctx: ExtensionContext): Promise<Parent> {
    const { sessionManager, modelRegistry } = ctx;
    const { flags, guards, trustWasAsked } = this.link;
    const { settings, catalog } = this.roster.read(ctx);
    const active = new Set(this.pi.getActiveTools());
    const models = modelRegistry.getAvailable();
    const keyed =
      (flags.apiKey || guards.depth > 0) &&
      models.find(({ provider }) => modelRegistry.getProviderAuthStatus(provider).source === "runtime");
    const key = keyed && (await modelRegistry.getApiKeyForProvider(keyed.provider));
    const trusted = ctx.isProjectTrusted();
    return {
      cwd: realpathSync.native(ctx.cwd),
      sessionId: sessionManager.getSessionId(),
      sessionFile: process.env.PI_SUBAGENT_TEMPORARY === "true" ? undefined : sessionManager.getSessionFile(),
      history: beforeOpenCalls(sessionManager.getBranch()),
      model: ctx.model,
      thinking: this.pi.getThinkingLevel(),
      models,
      apiKey: keyed && key ? { provider: keyed.provider, key } : undefined,
      tools: Object.fromEntries(this.pi.getAllTools().map(({ name }) => [name, active.has(name)])),
      flags,
      approved: trusted && !trustWasAsked ? flags.projectTrustOverride : trusted,
      approvedAgents: this.roster.approvedByFlag,
      guards,
      settings,
      catalog,
    };
  }

  async close(reason: SessionShutdownEvent["reason"]): Promise<void> {
    this.closing = true;
    await this.supervisor.close(`Stopped because ${ENDINGS[reason]}.`);
    if (reason !== "reload") this.supervisor.scratch.clear();
    for (const step of this.onClose) step();
  }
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
