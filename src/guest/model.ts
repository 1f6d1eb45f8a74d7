import { type Api, clampThinkingLevel, type Model } from "@earendil-works/pi-ai";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../errors.ts";
import { providerError } from "../text.ts";
import { fullName, type Guest, type ModelChoice, missingExtensionCause } from "./protocol.ts";

/** The errors after which another model may do better: no quota, a rate limit or no credentials. */
const CANNOT_SERVE =
  /^(401|402|403|429|529)\b|\b(401|402|429)\b|quota|rate.?limit|usage.?limit|too many requests|overloaded|resource.?exhausted|billing|credit|\bbalance\b|\bbudget\b|api.?key|authenticat|unauthori[sz]ed|credential|oauth/i;

/** Selects the run's model. Returns the step that selects it again, since a start-up hook may choose another. */
export async function useModels(guest: Guest) {
  const { session } = guest;
  const { models, apiKey } = guest.config;
  // This is what --api-key does, but the flag would show the key in `ps`.
  if (apiKey) await session.modelRuntime.setRuntimeApiKey(apiKey.provider, apiKey.key);
  const [first, ...fallbacks] = models;
  const model = findModel(session, first);
  // The setters would fire hooks of extensions that have not been started yet.
  if (model) Object.assign(session.agent.state, { model, thinkingLevel: clampThinkingLevel(model, first.thinking) });
  if (fallbacks.length > 0) fallBackInOrder(guest, fallbacks);
  return () => switchModel(session, first);
}

export function findModel(session: AgentSession, { provider, id, unlisted }: ModelChoice): Model<Api> | undefined {
  return session.modelRuntime.getModel(provider, id) ?? unlisted;
}

async function switchModel(session: AgentSession, choice: ModelChoice): Promise<void> {
  const model = findModel(session, choice);
  // Without the extension, a provider of the same name would be the real one, and would get the request.
  const lacksProvider =
    choice.hasExtensionProvider && !session.modelRuntime.getRegisteredProviderIds().includes(choice.provider);
  if (lacksProvider || (!model && choice.isVirtual)) throw new Error(missingExtensionCause(choice));
  if (!model) throw new Error(`The child has no model ${fullName(choice)}.`);
  if (session.model?.provider !== model.provider || session.model.id !== model.id) await session.setModel(model);
  session.setThinkingLevel(choice.thinking);
}

/** Pi's own retries are over when it is about to settle. Only the failed request is sent again, so no tool call repeats. */
function fallBackInOrder({ pi, session, emit }: Guest, fallbacks: ModelChoice[]): void {
  pi.on("agent_before_settle", async ({ outcome, entries }) => {
    const failed = session.sessionManager.getBranch().findLast(({ type }) => type === "message");
    const message = failed?.type === "message" && failed.message.role === "assistant" ? failed.message : undefined;
    const error = outcome === "error" ? (message?.errorMessage ?? "") : "";
    if (!failed || !message || !CANNOT_SERVE.test(error)) return undefined;
    for (let next = fallbacks.shift(); next; next = fallbacks.shift()) {
      try {
        await switchModel(session, next);
      } catch (cause) {
        emit({ type: "note", text: `It could not go on with ${fullName(next)}: ${messageOf(cause)}` });
        continue;
      }
      const why = `${message.provider}/${message.model} failed (${providerError(error, 150)})`;
      emit({ type: "note", text: `${why}, so it went on with ${fullName(next)}.` });
      const forgetFailure = { type: "context_edit", targetId: failed.id, replacement: null } as const;
      return { entries: [...entries, forgetFailure], continue: true };
    }
    return undefined;
  });
}
