// Runs under Wine, whose programs cannot write to a Unix pipe. It plays the named scene and prints what came of it.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isAlive } from "../../src/processes.ts";
import { bash, delegate, startModel } from "../support/model.ts";
import { ROOT, Rpc } from "../support/pi.ts";
import { MOCK, PRICES, until } from "../support/sandbox.ts";

const scene = process.argv[2];
const root = mkdtempSync(join(tmpdir(), "pi "));
const [agentDir, project, other, commandFile] = ["agent", "project", "other", "command"].map((name) =>
  join(root, name),
);
for (const folder of [agentDir, project, other]) mkdirSync(folder);
const model = await startModel();
const write = (name, content) => writeFileSync(join(agentDir, name), JSON.stringify(content));
const scripted = {
  baseUrl: model.url,
  api: "openai-completions",
  apiKey: "key",
  models: [{ id: "main", cost: PRICES }],
};
write("models.json", { providers: { scripted } });
write("settings.json", {
  ...{ defaultProvider: "scripted", defaultModel: "main", packages: [ROOT], shellPath: process.execPath },
  subagent: { headStart: false, command: scene === "deaf" ? MOCK : undefined },
});
const env = { ...process.env, PI_OFFLINE: "1", PI_CODING_AGENT_DIR: agentDir, COMMAND_FILE: commandFile };
const pi = new Rpc([], { cwd: project, env });
const run = async (call) => (await pi.prompt(model.script(delegate({ agent: "general", ...call }))))[0].details.runs[0];

const scenes = {
  async drive() {
    const cwd = `/c/${other.slice(3).replaceAll("\\", "/")}`;
    const { outcome, session } = await run({ prompt: "x", cwd });
    return [outcome, session?.cwd === other];
  },
  deaf: async () => (await run({ prompt: "deaf", inactivityTimeout: 10 })).outcome,
  async orphan() {
    run({ prompt: model.script(bash("wait")) }).catch(() => {});
    const pids = await until(() => existsSync(commandFile) && readFileSync(commandFile, "utf8"), 150);
    const alive = () => pids.split(" ").map((pid) => isAlive(Number(pid)));
    const before = alive();
    pi.process.kill("SIGKILL");
    await until(() => !alive().includes(true), 30).catch(() => {});
    return [before, alive()];
  },
};
console.log(JSON.stringify(await scenes[scene]()));
process.exit(0);
