import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Emit, GuestConfig } from "./protocol.ts";

const ROLE =
  "You are a subagent. Only your last message goes back to the agent that called you, so make it complete. " +
  "Any history from that agent is background: your job is the latest prompt.";

/** Adds the agent's instructions to the system prompt. */
export function takeRole(pi: ExtensionAPI, { body, skills }: GuestConfig, emit: Emit): void {
  // The role is a section, because --append-system-prompt would displace the user's APPEND_SYSTEM.md.
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    options.sections.role = `${body}\n\n${ROLE}`.trim();
    if (!skills) return;
    options.skills = options.skills.filter(({ name }) => skills.includes(name));
    const missing = skills.filter((wanted) => !options.skills.some(({ name }) => name === wanted));
    if (missing.length > 0) emit({ type: "note", text: `No such skill: ${missing.join(", ")}.` });
  });
}
