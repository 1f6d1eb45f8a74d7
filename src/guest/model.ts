import { type Api, clampThinkingLevel, type Model } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { GuestConfig, ModelChoice } from "./protocol.ts";

/** Selects the run's model. Returns the step that selects it again, since a start-up hook may choose another. */
export async function useModel(session: AgentSession, { model: choice, apiKey }: GuestConfig) {
  // This is what --api-key does, but the flag would show the key in `ps`.
  if (apiKey) await session.modelRuntime.setRuntimeApiKey(choice.provider, apiKey);
  const model = findModel(session, choice);
  // The setters would fire hooks of extensions that have not been started yet.
  if (model) Object.assign(session.agent.state, { model, thinkingLevel: clampThinkingLevel(model, choice.thinking) });
  return () => switchModel(session, choice);
}

export function findModel(session: AgentSession, { provider, id, unlisted }: ModelChoice): Model<Api> | undefined {
  return session.modelRuntime.getModel(provider, id) ?? unlisted;
}

async function switchModel(session: AgentSession, choice: ModelChoice): Promise<void> {
  const model = findModel(session, choice);
  if (!model) throw new Error(`The child has no model ${choice.provider}/${choice.id}.`);
  if (session.model?.provider !== model.provider || session.model.id !== model.id) await session.setModel(model);
  session.setThinkingLevel(choice.thinking);
}
