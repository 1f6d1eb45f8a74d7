// Shapes the system prompt and the tool declarations of each request, without touching the stored conversation.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage, getCurrentTools, type SystemMessage } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { PromptOptions } from "../prompt-section.ts";
import { FORK_MESSAGE, type ForkPoint, type Guest } from "./protocol.ts";
import type { ToolBoundary } from "./tool-boundary.ts";

/** In a fork these sections stay as the parent has them. */
const PARENTS_SECTIONS = ["preamble", "tools", "rules", "docs"];

/**
 * A fork's request begins with exactly what its parent last sent, so that the provider's cache holds it. The child's
 * own instructions follow the history as a message, and its tools are held to their boundary when they are called.
 */
export function shapeRequests({ pi, session, config: { parentPrompt } }: Guest, boundary: ToolBoundary): void {
  const forkPoint = session.messages.findLast(isForkPoint);
  if (forkPoint?.role === "custom") {
    session.agent.sessionId = (forkPoint.details as ForkPoint).cacheKey;
    if (parentPrompt) keepForcedPrompt(pi, parentPrompt);
  }
  pi.on("context_with_system", ({ messages }) => {
    const forks = messages.flatMap((message, index) => (isForkPoint(message) ? index : []));
    // A tool that is registered late activates itself, after every chance to take it off the list.
    for (const message of messages.slice((forks.at(-1) ?? -1) + 1).filter(isSystem)) {
      message.toolsAdded &&= message.toolsAdded.filter(({ name }) => boundary.allows(name));
    }
    if (forks.length === 0) return undefined;
    // A fork of a fork has the fork points of all its ancestors, and must show each as that ancestor did.
    const stored = structuredClone(messages.map((message) => (isSystem(message) ? message : undefined)));
    for (const [at, start] of forks.entries())
      moveSectionsIntoMessage(messages, stored, start, forks[at + 1] ?? messages.length);
    return { messages: messages.filter((message) => !isSystem(message) || !isEmpty(message)) };
  });
}

/** Rewrites the messages from the fork point at `start` up to `end`. `stored` has the system messages as they were. */
function moveSectionsIntoMessage(
  messages: AgentMessage[],
  stored: (SystemMessage | undefined)[],
  start: number,
  end: number,
) {
  const before = messages.slice(0, start).filter(isSystem);
  const declared = new Set(getCurrentTools(before).map(({ name }) => name));
  for (const message of messages.slice(start, end).filter(isSystem)) {
    Object.assign(message, { sections: undefined, toolsRemoved: undefined });
    message.toolsAdded &&= message.toolsAdded.filter(({ name }) => !declared.has(name));
  }

  const own = getCurrentSystemMessage(stored.slice(0, end).filter((message) => message !== undefined));
  const parents = getCurrentSystemMessage(before)?.sections ?? {};
  const sections = Object.entries(own?.sections ?? {}).filter(
    ([name, text]) => text !== parents[name] && !PARENTS_SECTIONS.includes(name),
  );
  const tools = `From here on you may use only these tools: ${own?.toolsAdded?.map(({ name }) => name).join(", ") || "none"}.`;
  Object.assign(messages[start] ?? {}, { content: [...sections.map(([, text]) => text), tools].join("\n\n") });
}

/** An extension that returns a whole prompt of its own did so in the parent too, and that text is what is cached. */
function keepForcedPrompt(pi: ExtensionAPI, parentPrompt: string): void {
  let options: PromptOptions | undefined;
  pi.on("before_agent_start", ({ systemPromptOptions }) => {
    options = systemPromptOptions;
  });
  // This comes after the sections that we add to such a prompt at `agent_start`.
  pi.on("turn_start", () => {
    if (options?.forceSystemPrompt !== undefined) options.forceSystemPrompt = parentPrompt;
  });
}

const isSystem = (message: AgentMessage): message is SystemMessage => message.role === "system";
const isForkPoint = (message: AgentMessage) => message.role === "custom" && message.customType === FORK_MESSAGE;
const isEmpty = ({ content, sections, toolsAdded, toolsRemoved }: SystemMessage) =>
  content.length === 0 && !sections && !toolsAdded?.length && !toolsRemoved?.length;
