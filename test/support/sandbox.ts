// A home, a project and a scripted model of their own, for one test, demo or benchmark.
import { execFile, execFileSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { call, startModel } from "./model.ts";
import { PI, ROOT, Rpc } from "./pi.ts";

/** Each scripted reply costs $0.01. */
export const PRICES = { input: 5, output: 50, cacheRead: 0, cacheWrite: 0 };
/** Compiled code is shared between sandboxes, as it is between a user's sessions. */
const CACHES = join(ROOT, "node_modules/.cache");
export const MOCK = [process.execPath, join(ROOT, "test/support/mock-pi.mjs")];

export async function createSandbox({ settings = {}, pi: piSettings = {}, record = true } = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "pi-sandbox-")));
  const [home, cwd, tmp] = ["home", "project", "tmp"].map((name) => join(root, name));
  for (const dir of [home, cwd, tmp]) mkdirSync(dir);
  mkdirSync(join(CACHES, "jiti"), { recursive: true });
  symlinkSync(join(CACHES, "jiti"), join(tmp, "jiti"), "junction");
  const agentDir = join(home, ".pi/agent");
  const model = await startModel({ record });
  const pis = [];
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    TMPDIR: tmp,
    LANG: "C.UTF-8",
    PI_OFFLINE: "1",
    PI_CODING_AGENT_DIR: agentDir,
    GIT_CONFIG_NOSYSTEM: "1",
    NODE_COMPILE_CACHE: join(CACHES, "node"),
    SANDBOX: root,
  };

  const box = {
    root,
    home,
    cwd,
    tmp,
    agentDir,
    model,
    env,
    write(path, content) {
      const file = resolve(cwd, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, typeof content === "object" && !Buffer.isBuffer(content) ? JSON.stringify(content) : content);
      return file;
    },
    read: (path) => readFileSync(resolve(cwd, path), "utf8"),
    agent: (name, fields = "", body = `You are ${name}.`) =>
      box.write(join(agentDir, "agents", `${name}.md`), `---\ndescription: Tests.\n${fields}\n---\n${body}\n`),
    configure(subagent, more = {}) {
      const defaults = {
        defaultProvider: "scripted",
        defaultModel: "main",
        retry: { enabled: false },
        packages: [ROOT],
      };
      box.write(join(agentDir, "settings.json"), { ...defaults, ...piSettings, ...more, subagent });
    },
    provider(ids, apiKey = "scripted-key") {
      const models = ids.map((id) => ({ id, reasoning: true, contextWindow: 50_000_000, cost: PRICES }));
      return { baseUrl: model.url, api: "openai-completions", apiKey, models };
    },
    git: (...args) => execFileSync("git", args, { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd(),
    commit(files, message = "Change") {
      for (const [path, content] of Object.entries(files)) box.write(path, content);
      box.git("add", "--all");
      box.git("commit", "-qm", message);
      return box.git("rev-parse", "HEAD");
    },
    repository(files = { "a.txt": "a\n" }) {
      box.write(join(home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
      box.git("init", "-qb", "main");
      return box.commit(files, "Start");
    },

    start(args = [], options = {}) {
      const pi = new Rpc(args, { cwd, ...options, env: { ...env, ...options.env } });
      pi.tool = async (name, input, more) => (await pi.prompt(model.script({ ...call(name, input), ...more })))[0];
      pi.delegate = (...calls) => pi.tool("subagent", { calls });
      pi.control = async (input) => JSON.parse((await pi.tool("subagent_control", input)).text);
      pis.push(pi);
      return pi;
    },
    /** Runs Pi, or another `script`, to its end. */
    run(args, { script = PI, ...options } = {}) {
      return new Promise((done) => {
        const onEnd = (error, stdout, stderr) => done({ code: error?.code ?? 0, stdout, stderr });
        execFile(
          process.execPath,
          [script, ...args],
          { cwd, maxBuffer: 1e8, ...options, env: { ...env, ...options.env } },
          onEnd,
        ).stdin.end();
      });
    },

    /** The live processes that this sandbox's Pis started, but for the one spare child that each may keep. */
    processes() {
      const all = processesOf(root);
      const parents = all.filter(({ command, depth }) => /^pi\b/.test(command) && !depth).map(({ pid }) => pid);
      const spares = parents.flatMap(
        (parent) => all.find(({ ppid, isWaiting }) => isWaiting && ppid === parent)?.pid ?? [],
      );
      const isOwn = (pid) => pis.some((pi) => pi.process.pid === pid);
      return all.filter(({ pid, tethers }) => !isOwn(pid) && !spares.includes(pid) && !spares.includes(tethers));
    },
    /** The children that have been given a run. */
    children: () => processesOf(root).filter(({ command }) => command.startsWith("pi-subagent")),
    /** The early and spare children. */
    waiting: () => processesOf(root).filter(({ isWaiting }) => isWaiting),
    files: (dir, pattern = /./) =>
      readdirSync(dir, { recursive: true })
        .filter((name) => pattern.test(name))
        .map((name) => join(dir, name)),
    temporary: () => readdirSync(tmp).filter((name) => name.startsWith("pi-")),

    async close() {
      for (const pi of pis) pi.process.kill("SIGKILL");
      for (const { pid } of processesOf(root)) signal(pid, "SIGKILL");
      model.close();
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  box.configure(settings);
  box.write(join(agentDir, "models.json"), { providers: { scripted: box.provider(["main", "small"]) } });
  return box;
}

function processesOf(root) {
  const rows = execFileSync("ps", ["axeww", "-o", "pid=,ppid=,stat=,command="], { encoding: "utf8", maxBuffer: 1e8 });
  return rows.split("\n").flatMap((row) => {
    const [, pid, ppid, state, command] = /^\s*(\d+) +(\d+) (\S+)\s+(.*)/.exec(row) ?? [];
    if (!command?.includes(`SANDBOX=${root}`) || state.startsWith("Z")) return [];
    const isPi = /^pi\b|^\S+( --\S+)* \S+cli\.js --mode rpc/.test(command);
    const depth = isPi ? Number(/PI_SUBAGENT_DEPTH=(\d+)/.exec(command)?.[1]) : undefined;
    const isWaiting = depth > 0 && !command.startsWith("pi-subagent");
    const tethers = Number(/pi-subagent-tether (\d+)/.exec(command)?.[1]);
    return { pid: Number(pid), ppid: Number(ppid), depth, isWaiting, tethers, command: command.slice(0, 60) };
  });
}

export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch {
    // Gone already.
  }
}

/** Waits for something that announces itself by no event, and resolves with it. */
export async function until(condition, seconds = 45) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(50)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Still not true after ${seconds} s: ${condition}`);
}
