/** Delegates, and resolves with the result and the first request of the child. */
export async function probe(box, pi, fields, ...steps) {
  const prompt = box.model.script(...steps);
  const result = await pi.delegate({ agent: "general", ...fields, prompt });
  return { ...box.model.requestsFor(prompt)[0], ...result };
}

export const MARKER = (name) =>
  `export default (pi) => pi.on("before_agent_start", (e) => { e.systemPromptOptions.sections.${name} = "${name} loaded"; });`;
