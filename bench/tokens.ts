// How much of each request a provider's prompt cache could hold, and how many turns background results cost.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gate } from "../test/support/model.ts";
import { CONTENDERS, installPeers } from "./contenders.ts";
import { benchBox, table } from "./measure.ts";

const CLIENTS = {
  "OpenAI chat": "openai-completions",
  "OpenAI Responses": "openai-responses",
  Anthropic: "anthropic-messages",
};
const CONVERSATION_BYTES = 360_000;

export async function tokens() {
  installPeers();
  const rows = [];
  for (const [client, api] of Object.entries(CLIENTS)) {
    for (const [name, contender] of Object.entries(CONTENDERS))
      rows.push([client, name, ...(await measure(contender, api))]);
  }
  table("The share of a request that an earlier one had as its prefix", [
    [
      "Client",
      "",
      "A fork",
      "A second fresh child",
      "The parent, after a failure",
      "The parent, after a background start",
      "The parent, at its lowest",
      "Turns for six results",
    ],
    ...rows,
  ]);
}

async function measure({ path, reply }, api) {
  const box = await benchBox({ record: true, pi: { packages: [path] } });
  const { model } = box;
  try {
    const baseUrl = api === "anthropic-messages" ? model.url.replace(/\/v1$/, "") : model.url;
    box.write(join(box.agentDir, "models.json"), {
      providers: { scripted: { ...box.provider(["main"]), api, baseUrl } },
    });
    const pi = box.start();
    const parentPrompts = [];
    /** Resolves with the parent's request after the call, if the contender has such a call. */
    const send = async (call) => {
      if (!call) return undefined;
      parentPrompts.push(model.script(call));
      await pi.prompt(parentPrompts.at(-1));
      return model.requestsFor(parentPrompts.at(-1))[1];
    };
    const child = async (options) => {
      let prompt;
      // A peer may quote the parent's prompts to its child, so the child's script must be the newer one.
      const call = () => {
        prompt = model.script("Done.");
        return reply([prompt], options);
      };
      await send(reply(["x"], options) && call);
      return prompt && model.requestsFor(prompt)[0];
    };
    await pi.prompt("Some earlier talk. ".repeat(CONVERSATION_BYTES / 19));
    const afterFailure = await send(reply([model.script({ status: 400, text: "No" })]));
    const fork = await child({ fork: true });
    const second = await child();

    const answers = Array.from({ length: 6 }, () => gate("Done."));
    const afterBackground = await send(
      reply(
        answers.map((answer) => model.script(answer)),
        { background: true },
      ),
    );
    const parents = () => model.requests.filter(({ prompt }) => parentPrompts.includes(prompt));
    const before = parents().length;
    for (const answer of afterBackground ? answers : []) {
      await answer.reached;
      answer.open();
      await sleep(1500);
    }
    await sleep(afterBackground ? 3000 : 0);

    const share = (request) => cachedShare(request, model.requests.slice(0, model.requests.indexOf(request)));
    const percent = (value) => `${(value * 100).toFixed(1)}%`;
    return [
      ...[fork, second, afterFailure, afterBackground].map((request) => (request ? percent(share(request)) : "none")),
      percent(Math.min(...parents().map(share))),
      afterBackground ? parents().length - before : "none",
    ];
  } finally {
    await box.close();
  }
}

function cachedShare(request, earlier) {
  const text = billedText(request);
  const common = (other) => {
    let length = 0;
    while (length < text.length && text[length] === other[length]) length++;
    return length;
  };
  return Math.max(0, ...earlier.map(billedText).map(common)) / text.length;
}

/** The request in the order in which providers cache it. Anthropic's marks move, and are no part of the prefix. */
function billedText({ body: { tools, system, messages, input } }) {
  const unmarked = (key, value) => {
    if (key === "cache_control") return undefined;
    return key === "content" && typeof value === "string" ? [{ type: "text", text: value }] : value;
  };
  return JSON.stringify([tools, system, messages ?? input], unmarked);
}
