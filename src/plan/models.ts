import type { ModelThinkingLevel } from "@earendil-works/pi-ai";
import { type ModelRuntime, resolveModelScopeWithDiagnostics } from "@earendil-works/pi-coding-agent";
import { type Agent, THINKING_LEVELS } from "../agents/agent.ts";
import { MODEL_FAMILIES } from "../agents/dialects.ts";
import { nearest } from "../agents/nearest.ts";
import type { ModelChoice } from "../guest/protocol.ts";
import { clip } from "../text.ts";
import type { Parent } from "./parent.ts";

export interface ChosenModel {
  model: ModelChoice;
  note?: string;
}

const PARENTS = /^(inherit|fast|balanced|frontier|fav)$/i;

/** The parent resolves the model, because a child would only warn of an unknown model and send the typo to the provider. */
export async function chooseModel(asked: string | undefined, agent: Agent, parent: Parent): Promise<ChosenModel> {
  const written = splitLevel(asked?.trim() || agent.model || "inherit");
  const alias = Object.entries(parent.settings.models).find(
    ([name]) => name.toLowerCase() === written.name.toLowerCase(),
  );
  const { name, level } = alias ? splitLevel(alias[1]) : written;
  const suffix = written.level ?? level;
  const thinking = (asked ? (suffix ?? agent.thinking) : (agent.thinking ?? suffix)) ?? parent.thinking;
  const parents = (note?: string): ChosenModel => {
    if (!parent.model) throw new Error("No model is selected; choose one with /model.");
    const unlisted = parent.modelIsListed ? undefined : parent.model;
    return { model: { provider: parent.model.provider, id: parent.model.id, thinking, unlisted }, note };
  };
  if (PARENTS.test(name)) return parents();

  // Pi's resolver asks a runtime for nothing but this list.
  const runtime = { getAvailable: async () => parent.models } as unknown as ModelRuntime;
  const matches = (await resolveModelScopeWithDiagnostics([name], runtime)).scopedModels.map(({ model }) => model);
  const local = matches.filter(({ provider }) => provider === parent.model?.provider);
  const [match, second] = local.length > 0 ? local : matches;
  const family = !asked && !alias && MODEL_FAMILIES.test(name);
  // Pi drops a suffix that it does not know, and so would take "id:hihg" for "id".
  const typo = match && name.includes(":") && !match.id.includes(name.slice(name.lastIndexOf(":")));
  if (match && (!second || family) && !typo) return { model: { provider: match.provider, id: match.id, thinking } };
  if (family) return parents(`No "${name}" model has credentials, so the parent's model was used.`);

  const near = nearest(
    name,
    (second ? matches : parent.models).map(({ provider, id }) => `${provider}/${id}`),
  );
  throw new Error(
    `${second ? "Ambiguous" : "Unknown"} model: "${clip(name, 100)}". Nearest with credentials: ${near.join(", ")}.`,
  );
}

function splitLevel(value: string): { name: string; level?: ModelThinkingLevel } {
  const level = THINKING_LEVELS.find((each) => value.toLowerCase().endsWith(`:${each}`));
  return { name: level ? value.slice(0, -level.length - 1) : value, level };
}
