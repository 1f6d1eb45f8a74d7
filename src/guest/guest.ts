// The extension that every child loads. It is separate from the main one, which an agent may leave out.
import { readFileSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { tetherCommands } from "../tether.ts";
import { enforceLimits } from "./limits.ts";
import {
  CHANNEL,
  FENCED,
  type GuestCommand,
  type GuestConfig,
  type GuestEvent,
  LITERAL,
  WARM_EVENT,
} from "./protocol.ts";

const ROLE =
  "You are a subagent. Only your last message goes back to the agent that called you, so make it complete. " +
  "Any history from that agent is background: your job is the latest prompt.";

export default function guest(pi: ExtensionAPI): void {
  let timeIsLow = () => {};
  pi.on("session_shutdown", tetherCommands());

  pi.registerCommand(CHANNEL, {
    handler: async (json, ctx) => {
      const order: GuestCommand = JSON.parse(json);
      const report = (message: GuestEvent) => ctx.ui.setStatus(CHANNEL, JSON.stringify(message));
      if (order.type === "time_low") return timeIsLow();
      if (order.type === "pool") {
        process.env.PI_SUBAGENT_MAX_SUBAGENTS = String(order.size);
        return;
      }
      if (order.type === "warm") {
        pi.events.emit(WARM_EVENT, undefined);
        void (await import("./warm.ts")).warm(ctx);
        return;
      }
      const { brief } = order;
      if (brief.fence) keepToOwnSession(pi, brief.fence);
      takeRole(pi, brief, report);
      checkTools(pi, brief, report);
      reportClosedDialogs(pi, report);
      timeIsLow = enforceLimits(pi, ctx, brief, report);
      if (brief.apiKey) await useApiKey(ctx, brief.apiKey);
    },
  });

  pi.on("message_end", ({ message }) => {
    const block = message.role === "user" && typeof message.content !== "string" && message.content[0];
    if (block && block.type === "text" && block.text.startsWith(LITERAL)) block.text = block.text.slice(LITERAL.length);
  });
}

function takeRole(
  pi: ExtensionAPI,
  { body, skills, inherited }: GuestConfig,
  report: (report: GuestEvent) => void,
): void {
  // A continued or copied conversation would otherwise bring back the tools that it last had.
  if (inherited) {
    const active = new Set(pi.getActiveTools());
    pi.setActiveTools(pi.getAllTools().flatMap(({ name }) => ((inherited[name] ?? active.has(name)) ? name : [])));
  }
  // A section, because --append-system-prompt would displace the user's APPEND_SYSTEM.md.
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.sections.role = `${body}\n\n${ROLE}`.trim();
    if (!skills) return;
    options.skills = options.skills.filter(({ name }) => skills.includes(name));
    const names = skills.filter((wanted) => !options.skills.some(({ name }) => name === wanted));
    if (names.length > 0) report({ type: "missing_skills", names });
  });
}

/** Pi ignores unknown names in --tools. MCP tools register late, so this waits until just before the first request. */
function checkTools(
  pi: ExtensionAPI,
  { required, declareMcp }: GuestConfig,
  report: (report: GuestEvent) => void,
): void {
  const connected = () => Promise.allSettled(pi.getPendingNamespaces().map(({ ready }) => ready));
  if (declareMcp) {
    pi.on("before_agent_start", async () => {
      await connected();
      // Only what the allowlist names is registered.
      pi.setActiveTools(pi.getAllTools().map(({ name }) => name));
    });
  }
  const missing = () => {
    const present = new Set(pi.getAllTools().map(({ name }) => name));
    return required.filter((name) => !present.has(name));
  };
  const stop = pi.on("turn_start", async (_event, ctx) => {
    stop();
    if (missing().length > 0) await connected();
    const names = missing();
    if (names.length === 0) return;
    report({ type: "missing_tools", names });
    ctx.abort();
  });
}

/** RPC says nothing when a dialog times out or is withdrawn, which would leave it on the user's screen. */
function reportClosedDialogs(pi: ExtensionAPI, report: (report: GuestEvent) => void): void {
  let pending: NodeJS.Immediate | undefined;
  // These two events trail the dialogs themselves, so the next dialog may be open before the last one's end is heard.
  pi.on("ui_prompt_end", () => {
    pending = setImmediate(() => {
      pending = undefined;
      report({ type: "dialogs_closed" });
    });
  });
  pi.on("ui_prompt_start", ({ title = "" }) => {
    if (pending) report({ type: "dialogs_closed", next: title });
    clearImmediate(pending);
    pending = undefined;
  });
  pi.on("session_shutdown", () => clearImmediate(pending));
}

/** A lock can be lost while processes are suspended. These hooks run just before Pi appends to the session file. */
function keepToOwnSession(pi: ExtensionAPI, { file, token }: NonNullable<GuestConfig["fence"]>): void {
  const check = () => {
    try {
      if (readFileSync(file, "utf8") === token) return;
    } catch {
      // The next owner has come and gone.
    }
    process.exit(FENCED);
  };
  pi.on("message_end", check);
  pi.on("turn_end", check);
}

/** Does what --api-key does. The flag would show the key in `ps`, and the registry offers no other way in. */
async function useApiKey({ model, modelRegistry }: ExtensionContext, apiKey: string): Promise<void> {
  const { runtime } = modelRegistry as unknown as { runtime: ModelRuntime };
  if (model) await runtime.setRuntimeApiKey(model.provider, apiKey);
}
