// Pi's entry, which only wires things up. Every Pi, parent or child, evaluates this file and its imports at each start, so they stay few.

import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext, ToolDefinition, ToolRenderers } from "@earendil-works/pi-coding-agent";
import { Bootstrap } from "./bootstrap.ts";
import { isCheckout, isFolder } from "./files.ts";
import { readGuards } from "./guards.ts";
import { piTooOld } from "./host.ts";
import { ignoreError } from "./log.ts";
import { JOURNAL_ENTRY, LANDING_FOLDERS, RESULT_MESSAGE, WARM_EVENT } from "./names.ts";
import { ancestorsOf } from "./paths.ts";
import { addPromptSection } from "./prompt-section.ts";
import type { Handlers } from "./tools/handlers.ts";
import { CONTROL, FLOW, SUBAGENT } from "./tools/schemas.ts";

export default function extension(pi: ExtensionAPI): void {
  pi.registerFlag("subagent-max-depth", { type: "string", description: "How deep subagents may nest (default 3)" });
  pi.registerFlag("subagent-prevent-cycles", {
    type: "boolean",
    description: "Refuse an agent that is already delegating",
  });
  pi.registerFlag("no-subagent-prevent-cycles", { type: "boolean", description: "Let an agent call itself" });

  const problem = piTooOld();
  if (problem) {
    pi.on("session_start", ({ reason }, ctx) => {
      if (reason === "startup") ctx.hasUI ? ctx.ui.notify(problem, "warning") : console.error(problem);
    });
    return;
  }

  const bootstrap = new Bootstrap(pi);
  const { depth, maxDepth } = readGuards(bootstrap.flags.unknownFlags).guards;
  if (depth >= maxDepth) return;

  let loaded: Promise<Handlers> | undefined;
  const handlers = (ctx: ExtensionContext) => {
    loaded ??= bootstrap
      .session(ctx)
      .then(async (session) => (await import("./tools/handlers.ts")).createHandlers(session));
    return loaded;
  };

  // Renderers cannot wait for an import. Pi's loader gives TypeScript files a `require`.
  let ui: typeof import("./ui/renderers.ts") | undefined;
  const draw = () => {
    ui ??= require("./ui/renderers.ts") as NonNullable<typeof ui>;
    return ui;
  };
  const renderers: ToolRenderers = {
    renderShell: "self",
    renderCall: (...args) => draw().renderCall(...args),
    renderResult: (...args) => draw().renderResult(...args),
  };
  pi.registerEntryRenderer(JOURNAL_ENTRY, (...args) => draw().renderEntry(...args));
  pi.registerMessageRenderer(RESULT_MESSAGE, (...args) => draw().renderMessage(...args));

  const tools = depth === 0 ? [SUBAGENT, CONTROL, FLOW] : [SUBAGENT, CONTROL];
  /** The tool calls that are under way within another, such as a script, and the id of that one. */
  const callers = new Map<string, string>();
  pi.on("tool_execution_start", ({ toolName, toolCallId, parentToolCallId }) => {
    if (parentToolCallId && tools.some(({ name }) => name === toolName)) callers.set(toolCallId, parentToolCallId);
  });
  for (const tool of tools) {
    pi.registerTool({
      ...(tool as Omit<ToolDefinition, "execute">),
      ...renderers,
      async execute(id, input, signal, onUpdate, ctx) {
        const script = callers.get(id);
        callers.delete(id);
        // Pi has checked the input against this tool's schema.
        return (await handlers(ctx))[tool.name](input as never, { signal, onUpdate, ctx, script });
      },
    });
  }

  let current: ExtensionContext | undefined;
  pi.registerCommand("subagents", {
    description: "Watch, steer and stop subagents, or start one: /subagents <agent> <task>",
    async getArgumentCompletions(typed) {
      const catalog = current && (await bootstrap.registry()).read(current).catalog;
      return catalog ? (await import("./commands/completions.ts")).completeAgent(catalog, typed) : null;
    },
    handler: async (args, ctx) => {
      const [session] = await Promise.all([bootstrap.session(ctx), handlers(ctx)]);
      const { showSubagents, startAgent } = await import("./commands/subagents.ts");
      await (args.trim() ? startAgent(session, args.trim(), ctx) : showSubagents(session, bootstrap.widget, ctx));
    },
  });

  pi.on("session_start", async ({ reason }, ctx) => {
    current = ctx;
    // A fork has copies of its parent's entries, which are not its runs.
    const isOwn = (data: unknown) => Object(data).session === ctx.sessionManager.getSessionId();
    const hasRuns = ctx.sessionManager
      .getEntries()
      .some((entry) => entry.type === "custom" && entry.customType === JOURNAL_ENTRY && isOwn(entry.data));
    // The tools never change after this, since that would end the prefix that providers have cached.
    const active = pi.getActiveTools();
    const root = ancestorsOf(ctx.cwd).find(isCheckout);
    const isUseless = (name: string) =>
      (name === FLOW.name && !root) || (name === CONTROL.name && !active.includes(SUBAGENT.name) && !hasRuns);
    if (active.some(isUseless)) pi.setActiveTools(active.filter((name) => !isUseless(name)));
    // After a reload there may be temporary files to clear at the end.
    if (hasRuns || reason === "reload") await handlers(ctx);
    // A Pi that died while it landed work has left the checkout half changed.
    if (root && depth === 0 && Object.values(LANDING_FOLDERS).some((folder) => isFolder(join(root, folder)))) {
      await handlers(ctx);
      await (await (await bootstrap.session(ctx)).supervisor.worktrees()).recover(root);
    }
  });

  pi.events.on(WARM_EVENT, async (ctx) => (await bootstrap.registry()).read(ctx as ExtensionContext));
  addPromptSection(pi, "subagents", async (_options, ctx) =>
    pi.getActiveTools().includes(SUBAGENT.name) ? (await bootstrap.registry()).section(ctx) : undefined,
  );

  // The rest loads while the model thinks about its first prompt. A child seldom delegates, and waits until it does.
  const stopPreloading = pi.on("before_provider_request", (_event, ctx) => {
    stopPreloading();
    if (depth > 0 || !pi.getActiveTools().includes(SUBAGENT.name)) return;
    const timer = setTimeout(() => handlers(ctx).catch(ignoreError("loading the tools early")), 30);
    pi.on("session_shutdown", () => clearTimeout(timer));
  });

  pi.on("message_update", async ({ assistantMessageEvent: event }, ctx) => {
    const block = "contentIndex" in event && event.partial.content[event.contentIndex];
    if (block && block.type === "toolCall" && block.name === SUBAGENT.name)
      await (await handlers(ctx)).streamingCalls.update(block);
  });
}
