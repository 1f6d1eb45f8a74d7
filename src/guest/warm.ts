import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type Api, type Model, normalizeContext } from "@earendil-works/pi-ai";
import { anthropicMessagesApi, openAICompletionsApi, openAIResponsesApi } from "@earendil-works/pi-ai/compat";

/** Pi's own clients for these take their address from the model and from nowhere else. */
const CLIENTS = new Map([
  ["anthropic-messages", anthropicMessagesApi],
  ["openai-completions", openAICompletionsApi],
  ["openai-responses", openAIResponsesApi],
]);

const REPLY = 'data: {"choices":[{"index":0,"delta":{"content":"."},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n';

/**
 * Pays for a first request before there is one: loads the provider's client and runs the HTTP stack once,
 * against a server in this process. It has no credentials and none of the conversation.
 */
export async function warm(model: Model<Api>): Promise<void> {
  // A proxy would be sent the request in the server's place.
  if (Object.keys(process.env).some((name) => /^http_proxy$/i.test(name)) && !exemptsLoopback()) return;
  const server = createServer((request, response) => {
    request.resume();
    response.writeHead(200, { "content-type": "text/event-stream", connection: "close" }).end(REPLY);
  });
  try {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const signal = AbortSignal.timeout(2000);
    const client = CLIENTS.get(model.api)?.();
    const standIn = { ...model, provider: "warm-up", baseUrl, headers: undefined };
    const context = normalizeContext({ messages: [{ role: "user", content: ".", timestamp: 0 }] });
    if (client) await client.streamSimple(standIn, context, { apiKey: "none", maxRetries: 0, signal }).result();
    else await (await fetch(baseUrl, { method: "POST", body: ".", signal })).text();
  } catch {
    // The first real request is merely slower.
  } finally {
    server.close();
  }
}

function exemptsLoopback(): boolean {
  return (process.env.no_proxy ?? process.env.NO_PROXY ?? "").split(/[,\s]/).includes("127.0.0.1");
}
