// Wiring only. Every Pi, parent or child, evaluates this file and its imports at each start, so they stay few.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ExtensionAPI, ExtensionContext, ToolRenderers } from "@earendil-works/pi-coding-agent";
import { Bootstrap } from "./bootstrap.ts";
import { CONTROL, FLOW, JOURNAL, SUBAGENT } from "./tools/schemas.ts";

export default function extension(pi: ExtensionAPI): void {
  pi.registerFlag("subagent-max-depth", { type: "string", description: "How deep subagents may nest (default 3)" });
  pi.registerFlag("subagent-prevent-cycles", {
    type: "boolean",
    description: "Refuse an agent that is already delegating",
  });
  pi.registerFlag("no-subagent-prevent-cycles", { type: "boolean", description: "Let an agent call itself" });

  const link = new Bootstrap(pi);
  const { depth, maxDepth } = link.guards;
  if (depth >= maxDepth) return;

  let loaded: Promise<import("./tools/subagent.ts").Desk> | undefined;
  const desk = (ctx: ExtensionContext) => {
    loaded ??= link.host(ctx).then(async (host) => new (await import("./tools/subagent.ts")).Desk(host));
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
  pi.registerEntryRenderer(JOURNAL, (...args) => draw().renderEntry(...args));

  pi.registerTool({
    ...SUBAGENT,
    ...renderers,
    execute: async (_id, input, signal, onUpdate, ctx) => (await desk(ctx)).delegate(input, { signal, onUpdate, ctx }),
  });
  pi.registerTool({
    ...CONTROL,
    ...renderers,
    execute: async (_id, input, signal, onUpdate, ctx) => (await desk(ctx)).control(input, { signal, onUpdate, ctx }),
  });
  if (depth === 0) {
    pi.registerTool({
      ...FLOW,
      ...renderers,
      execute: async (_id, input, signal, onUpdate, ctx) => (await desk(ctx)).flow(input, { signal, onUpdate, ctx }),
    });
  }
  pi.registerCommand("subagents", {
    description: "Watch, steer and stop subagents; list the agents",
    handler: async (_args, ctx) => (await desk(ctx)).browse(ctx),
  });

  pi.on("session_start", async ({ reason }, ctx) => {
    const hasRuns = ctx.sessionManager
      .getEntries()
      .some((entry) => entry.type === "custom" && entry.customType === JOURNAL);
    const absent = [!inRepository(ctx.cwd) && FLOW.name, !hasRuns && CONTROL.name];
    const active = pi.getActiveTools();
    if (active.some((name) => absent.includes(name)))
      pi.setActiveTools(active.filter((name) => !absent.includes(name)));
    // After a reload there may be temporary files to clear at the end.
    if (hasRuns || reason === "reload") await desk(ctx);
  });

  pi.on("before_agent_start", async ({ systemPromptOptions }, ctx) => {
    if (!pi.getActiveTools().includes(SUBAGENT.name)) return;
    systemPromptOptions.sections.subagents = (await link.roster()).section(ctx);
  });

  // The rest loads while the model thinks about its first prompt. A child seldom delegates, and waits until it does.
  const stopPreloading = pi.on("before_provider_request", (_event, ctx) => {
    stopPreloading();
    if (depth > 0 || !pi.getActiveTools().includes(SUBAGENT.name)) return;
    const timer = setTimeout(() => desk(ctx).catch(() => {}), 30);
    pi.on("session_shutdown", () => clearTimeout(timer));
  });

  pi.on("message_update", async ({ assistantMessageEvent: event }, ctx) => {
    const block = "contentIndex" in event && event.partial.content[event.contentIndex];
    if (block && block.type === "toolCall" && block.name === SUBAGENT.name)
      await (await desk(ctx)).anticipate(block, ctx);
  });
}

function inRepository(dir: string): boolean {
  return existsSync(join(dir, ".git")) || (dirname(dir) !== dir && inRepository(dirname(dir)));
}
