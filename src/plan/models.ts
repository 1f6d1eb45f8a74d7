// The parent resolves models, because a child would only warn of an unknown one and send the typo to the provider.

import type { Api, Model, ModelThinkingLevel } from "@earendil-works/pi-ai";
import { type ModelRuntime, resolveModelScopeWithDiagnostics } from "@earendil-works/pi-coding-agent";
import { type Agent, THINKING_LEVELS } from "../agents/agent.ts";
import type { Asker } from "../agents/catalog.ts";
import { nearest } from "../agents/nearest.ts";
import { matchFamily } from "../agents/vendor-models.ts";
import { fullName, type GuestConfig, type ModelChoice } from "../guest/protocol.ts";
import { clip } from "../text.ts";
import type { Call } from "./call.ts";
import type { Parent } from "./parent.ts";

interface ChosenModels extends Pick<GuestConfig, "models"> {
  notes: string[];
  /** A class such as `fast` that was asked for and is not defined. */
  undefinedClass?: string;
}

interface WrittenModel {
  name: string;
  level?: ModelThinkingLevel;
  /** Who chose it: the caller, the agent's file, or the user in an alias. A model is held to the enabled ones. */
  from: Asker | "file";
}

const CLASSES = /^(fast|balanced|frontier|fav)$/i;

export async function chooseModels(call: Call, agent: Agent, parent: Parent, asker: Asker): Promise<ChosenModels> {
  const asked = call.model?.trim();
  const written = (asked ? [asked] : (agent.model ?? ["inherit"])).flatMap((each) =>
    expandAlias({ ...splitLevel(each), from: asked ? asker : "file" }, parent),
  );
  const models: ModelChoice[] = [];
  const unavailable: string[] = [];
  for (const entry of written) {
    const model = await resolveModel(entry, parent, written.length > 1);
    const level = asked ? (entry.level ?? agent.thinking) : (agent.thinking ?? entry.level);
    if (model) models.push(choiceOf(model, level ?? parent.thinking, parent));
    else if (models.length === 0) unavailable.push(entry.name);
  }

  const undefinedClass = written.find(({ name }) => CLASSES.test(name))?.name.toLowerCase();
  const missing = `No "${unavailable.join('" or "')}" model has credentials`;
  const [first, ...rest] = models;
  if (first) {
    const notes = unavailable.length > 0 ? [`${missing}, so ${fullName(first)} was used.`] : [];
    return { models: [first, ...rest], notes, undefinedClass };
  }
  if (written.some(({ name, from }) => from !== "file" || name.includes("/"))) throw new Error(`${missing}.`);
  const parents = choiceOf(parentsModel(parent), agent.thinking ?? written[0]?.level ?? parent.thinking, parent);
  return { models: [parents], notes: [`${missing}, so the parent's model was used.`] };
}

export function choiceOf(model: Model<Api>, thinking: ModelThinkingLevel, parent: Parent): ModelChoice {
  const { provider, id } = model;
  const isVirtual = model.api === "pi-virtual";
  const hasExtensionProvider = parent.extensionProviders.includes(provider);
  const isListed = parent.allModels.some((each) => each.provider === provider && each.id === id);
  return { provider, id, thinking, isVirtual, hasExtensionProvider, unlisted: isListed ? undefined : model };
}

function expandAlias(written: WrittenModel, { settings }: Parent): WrittenModel[] {
  const alias = Object.entries(settings.models).find(([name]) => name.toLowerCase() === written.name.toLowerCase());
  if (!alias) return [written];
  const meant = [alias[1]].flat().map(splitLevel);
  return meant.map(({ name, level }) => ({ name, level: written.level ?? level, from: "user" }));
}

/** Resolves with undefined for a real model that has no credentials, where another may take its place. */
async function resolveModel({ name, from }: WrittenModel, parent: Parent, inList: boolean) {
  if (/^inherit$/i.test(name) || CLASSES.test(name)) return parentsModel(parent);
  const isLimited = from === "model" && parent.enabledModels.length > 0;
  const candidates = isLimited ? await enabledModels(parent) : parent.models;
  const matches = await matching([name], candidates);
  const local = matches.filter(({ provider }) => provider === parent.model?.provider);
  const [match, second] = local.length > 0 ? local : matches;
  if (match && !second && match.id.toLowerCase() === name.toLowerCase()) return match;

  const family = from === "file" ? matchFamily(name, candidates, parent.model?.provider) : undefined;
  if (family?.kind === "match") return family.model;
  // Pi drops a suffix that it does not know, and so would take "id:hihg" for "id".
  const hasBadSuffix = name.includes(":") && !match?.id.includes(name.slice(name.lastIndexOf(":")));
  if (match && !second && !hasBadSuffix) return match;
  if (family?.kind === "no_credentials") return undefined;
  if (inList && !match && (await matching([name], parent.allModels)).length > 0) return undefined;

  const near = nearest(name, (second ? matches : candidates).map(fullName)).join(", ");
  const quoted = `"${clip(name, 100)}"`;
  if (isLimited && !second)
    throw new Error(`The model ${quoted} is not among the user's enabled models. Nearest: ${near}.`);
  throw new Error(`${second ? "Ambiguous" : "Unknown"} model: ${quoted}. Nearest with credentials: ${near}.`);
}

/** The user has also chosen the parent's own model, and those that the aliases stand for. */
function enabledModels({ enabledModels: patterns, settings, model, models }: Parent): Promise<Model<Api>[]> {
  const current = model ? [fullName(model)] : [];
  return matching([...patterns, ...Object.values(settings.models).flat(), ...current], models);
}

async function matching(patterns: string[], models: Model<Api>[]): Promise<Model<Api>[]> {
  // Pi's resolver asks a runtime for nothing but this list.
  const runtime = { getAvailable: async () => models } as unknown as ModelRuntime;
  return (await resolveModelScopeWithDiagnostics(patterns, runtime)).scopedModels.map(({ model }) => model);
}

function parentsModel({ model }: Parent): Model<Api> {
  if (!model) throw new Error("No model is selected; choose one with /model.");
  return model;
}

function splitLevel(value: string): { name: string; level?: ModelThinkingLevel } {
  const level = THINKING_LEVELS.find((each) => value.toLowerCase().endsWith(`:${each}`));
  return { name: level ? value.slice(0, -level.length - 1) : value, level };
}
