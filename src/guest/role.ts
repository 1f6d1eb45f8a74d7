import { readFileSync } from "node:fs";
import { stripFrontmatter } from "@earendil-works/pi-coding-agent";
import { addPromptSection, type PromptOptions } from "../prompt-section.ts";
import type { Emit, Guest } from "./protocol.ts";

const ROLE =
  "You are a subagent. Only the messages that end your turns go back to the agent that called you, so make your " +
  "answer complete. If you are blocked, end with your question. Nothing wakes you once you have ended. Give a long, " +
  "quiet command a timeout. Any history from that agent is background: your job is the latest prompt.";

/** Adds the agent's instructions to the system prompt. --append-system-prompt would displace APPEND_SYSTEM.md. */
export function takeRole({ pi, config: { role }, emit }: Guest): void {
  addPromptSection(pi, "role", (options) => {
    if (role.contextFiles === false) options.contextFiles = [];
    const replaces = role.systemPrompt === "replace" && role.body !== "";
    if (replaces) options.customPrompt = role.body;
    const skills = role.skills ? takeSkills(role.skills, options, emit) : [];
    return [replaces ? "" : role.body, ...skills, ROLE].filter(Boolean).join("\n\n");
  });
}

/** Pi would only list them, and not even that for a hidden skill or an agent without `read`. */
function takeSkills(names: string[], options: PromptOptions, emit: Emit): string[] {
  const skills = options.skills.filter(({ name }) => names.includes(name));
  const missing = names.filter((wanted) => !skills.some(({ name }) => name === wanted));
  if (missing.length > 0) emit({ type: "note", text: `No such skill: ${missing.join(", ")}.` });
  options.skills = [];
  return skills.map(({ name, description, filePath }) => {
    const text = stripFrontmatter(readFileSync(filePath, "utf8")).trim();
    return `<skill name="${name}" location="${filePath}">\n${description}\n\n${text}\n</skill>`;
  });
}
