import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "./sandbox.ts";

/** This is longer than all the steps from asking a child to killing it. */
const PAST_THE_KILL_MS = 7000;

/** Sets up an agent whose provider has an expired login, and a renewal that lasts until the test finishes it. */
export function slowLogin(box) {
  const [begun, finished] = ["begun", "finished"].map((name) => join(box.tmp, name));
  const expired = { type: "oauth", access: "old", refresh: "old", expires: 1 };
  const file = box.write(join(box.agentDir, "auth.json"), { renewing: expired });
  const { apiKey: _, ...provider } = box.provider(["main"]);
  provider.models = provider.models.map((model) => ({ ...model, name: "main", input: ["text"], maxTokens: 1000 }));
  const extension = `
    import { existsSync, writeFileSync } from "node:fs";
    async function refreshToken() {
      writeFileSync(${JSON.stringify(begun)}, "");
      while (!existsSync(${JSON.stringify(finished)})) await new Promise((wake) => setTimeout(wake, 50));
      return { access: "new", refresh: "new", expires: Date.now() + 1e9 };
    }
    export default (pi) => {
      const oauth = { name: "Renewing", login() {}, refreshToken, getApiKey: ({ access }) => access };
      pi.registerProvider("renewing", { ...${JSON.stringify(provider)}, oauth });
      pi.on("session_shutdown", (_event, ctx) => ctx.ui.setStatus("login", undefined));
    };`;
  box.write(join(box.agentDir, "extensions/login.ts"), extension);
  box.agent("renewer", "model: renewing/main");
  return {
    call: { agent: "renewer", prompt: "Renew." },
    lock: `${file}.lock`,
    begun: () => until(() => existsSync(begun)),
    finishLate: () => sleep(PAST_THE_KILL_MS).then(() => box.write(finished, "")),
    token: () => JSON.parse(box.read(file)).renewing.refresh,
  };
}
