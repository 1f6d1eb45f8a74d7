import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Agent } from "@earendil-works/pi-agent-core";
import type { Api, Model } from "@earendil-works/pi-ai";
import { anthropicMessagesApi, openAICompletionsApi, openAIResponsesApi } from "@earendil-works/pi-ai/compat";
import { type AgentSession, createLsTool } from "@earendil-works/pi-coding-agent";
import { logError } from "../log.ts";

/** Pi's own clients for these take their address from the model and from nowhere else. */
const CLIENTS = new Map([
  ["anthropic-messages", anthropicMessagesApi],
  ["openai-completions", openAICompletionsApi],
  ["openai-responses", openAIResponsesApi],
]);

const CHUNK = { choices: [{ index: 0, delta: { content: "." }, finish_reason: "stop" }], usage: { prompt_tokens: 1 } };
/** V8 optimises the HTTP parser only after a few responses, and would do it in the middle of the real one. */
const ROUNDS = 10;

/**
 * Pays for a first request before there is one: loads the provider's client and runs a throwaway agent loop against a
 * server in this process. It has no credentials and none of the conversation. It stops when the real work starts.
 */
export async function warm(session: AgentSession, model: Model<Api> | undefined, started: AbortSignal): Promise<void> {
  if (!model || isProxied()) return;
  const server = createServer((request, response) => {
    request.resume();
    response.writeHead(200, { "content-type": "text/event-stream" }).write(`data: ${JSON.stringify(CHUNK)}\n\n`);
    response.end("data: [DONE]\n\n");
  });
  try {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const client = CLIENTS.get(model.api)?.();
    if (!client) return void (await (await fetch(baseUrl, { method: "POST", body: "." })).text());
    const agent = new Agent({
      initialState: {
        model: { ...model, provider: "warm-up", baseUrl, headers: undefined },
        tools: [createLsTool(process.cwd())],
      },
      streamFn: (standIn, context, options) =>
        client.streamSimple(standIn, context, { ...options, apiKey: "none", maxRetries: 0 }),
    });
    void session.systemPrompt;
    for (let round = 0; round < ROUNDS && !started.aborted; round++) await agent.prompt(".");
    // The garbage of the start would otherwise be collected in the middle of the real request.
    if (!started.aborted) globalThis.gc?.();
  } catch (error) {
    // The first real request is merely slower.
    logError("warming up", error);
  } finally {
    server.close();
    server.closeAllConnections();
  }
}

/** A proxy would be sent the requests in the server's place. */
function isProxied(): boolean {
  const { http_proxy, HTTP_PROXY, no_proxy, NO_PROXY = "" } = process.env;
  return Boolean(http_proxy ?? HTTP_PROXY) && !(no_proxy ?? NO_PROXY).split(/[,\s]/).includes("127.0.0.1");
}
