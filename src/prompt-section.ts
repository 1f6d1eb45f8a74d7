import type { BeforeAgentStartEvent, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

export type PromptOptions = BeforeAgentStartEvent["systemPromptOptions"];

/** Adds a section to the system prompt of every run, also when another extension returns a whole prompt of its own. */
export function addPromptSection(
  pi: ExtensionAPI,
  name: string,
  textOf: (options: PromptOptions, ctx: ExtensionContext) => string | undefined | Promise<string | undefined>,
): void {
  let added: { options: PromptOptions; section: string } | undefined;
  pi.on("before_agent_start", async ({ systemPromptOptions: options }, ctx) => {
    const text = await textOf(options, ctx);
    if (text) options.sections[name] = text;
    added = text ? { options, section: `<${name}>\n${text}\n</${name}>` } : undefined;
  });
  // By now every extension has had its say, and Pi still holds the same options for the run's requests.
  pi.on("agent_start", () => {
    const forced = added?.options.forceSystemPrompt;
    if (added && forced !== undefined && !forced.includes(added.section)) {
      added.options.forceSystemPrompt = `${forced}\n\n${added.section}`;
    }
  });
}
