// A scripted model on loopback, which speaks the protocols of OpenAI and Anthropic.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { PROTOCOLS } from "./protocols.ts";

const textOf = (content) =>
  Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");

export const call = (name, args = {}) => ({ calls: [{ name, args }] });
export const bash = (command) => call("bash", { command });
export const delegate = (...calls) => call("subagent", { calls });

/** A step that waits until the test opens it. */
export function gate(step) {
  const [opened, reached] = [Promise.withResolvers(), Promise.withResolvers()];
  const wait = async () => {
    reached.resolve();
    await opened.promise;
    return step;
  };
  return Object.assign(wait, { open: opened.resolve, reached: reached.promise });
}

/**
 * A script is a list of replies, chosen by a prompt that contains the script's own. A reply is a text, a function
 * of the request, or `{ text, calls, finish, status, stall, rate, pause }`. After its end, a script says "ok".
 */
export async function startModel({ record = true } = {}) {
  const scripts = new Map();
  const requests = [];
  let ids = 0;

  function parse(body, headers, at, protocol) {
    const messages = (protocol?.messages(body) ?? body.messages).map((message) => ({
      ...message,
      text: textOf(message.content),
    }));
    for (let index = messages.length - 1; index >= 0; index--) {
      const { role, text } = messages[index];
      const prompt = role === "user" && [...scripts.keys()].findLast((key) => text.includes(key));
      if (!prompt) continue;
      const turn = messages.slice(index).filter((message) => message.role === "assistant").length;
      return { ...describe(body, messages), headers, at, prompt, turn };
    }
    return { ...describe(body, messages), headers, at };
  }

  async function respond(request, response, protocol) {
    let step = scripts.get(request.prompt)?.[request.turn] ?? "ok";
    while (typeof step === "function") step = await step(request);
    const {
      text,
      calls = [],
      finish,
      status,
      stall,
      rate,
      pause,
      onSent,
    } = typeof step === "string" ? { text: step } : step;
    if (status) return response.writeHead(status).end(JSON.stringify({ error: { message: text } }));

    response.writeHead(200, { "content-type": "text/event-stream" });
    if (protocol) {
      const events = protocol.events(
        text,
        calls.map((each) => ({ ...each, id: `call_${ids++}` })),
      );
      return response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
    }
    const send = (delta, finish_reason = null, usage) =>
      response.write(
        `data: ${JSON.stringify({ model: request.model, choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`,
      );
    const stream = async (whole, toDelta) => {
      const size = rate ? Math.ceil(rate / 25) : whole.length;
      for (let at = 0; at < whole.length; at += size) {
        if (rate) await sleep(40);
        send(toDelta(whole.slice(at, at + size)));
      }
    };
    await stream(text ?? "", (content) => ({ content }));
    for (const [index, { name, args }] of calls.entries()) {
      send({ tool_calls: [{ index, id: `call_${ids++}`, type: "function", function: { name, arguments: "" } }] });
      await stream(JSON.stringify(args), (part) => ({ tool_calls: [{ index, function: { arguments: part } }] }));
    }
    await pause?.();
    if (stall) return;
    send({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop"), { prompt_tokens: 1000, completion_tokens: 100 });
    response.end("data: [DONE]\n\n");
    onSent?.(performance.now());
  }

  const server = createServer(async (incoming, response) => {
    const at = performance.now();
    const body = await incoming.toArray().catch(() => undefined);
    if (!body) return;
    const protocol = PROTOCOLS[/\w+(?=$|\?)/.exec(incoming.url)[0]];
    const request = parse(JSON.parse(Buffer.concat(body).toString()), incoming.headers, at, protocol);
    if (record) requests.push(request);
    await respond(request, response, protocol);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    /** Registers `steps` under `prompt`, and returns it. */
    on(prompt, ...steps) {
      scripts.set(prompt, steps);
      return prompt;
    },
    script(...steps) {
      return this.on(`task ${ids++}.`, ...steps);
    },
    requestsFor: (prompt) => requests.filter((request) => request.prompt === prompt),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

function describe(body, messages) {
  const texts = (...roles) => messages.filter(({ role }) => roles.includes(role)).map(({ text }) => text);
  return {
    body,
    model: body.model,
    system: texts("system", "developer").join("\n"),
    users: texts("user"),
    results: texts("tool"),
    last: messages.at(-1).text,
    tools: (body.tools ?? []).map((tool) => (tool.function ?? tool).name),
  };
}
