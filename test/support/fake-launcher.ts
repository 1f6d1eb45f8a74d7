// A supervisor whose children are plain objects, for quick tests of the run, its watchdogs and the early start.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base } from "vitest";
import { planCall } from "../../src/plan/plan.ts";
import { readSettings } from "../../src/settings.ts";
import { Supervisor } from "../../src/supervisor/supervisor.ts";

class FakeChild {
  sent = [];
  isWarm = false;
  hasEnded = false;
  #exit = Promise.withResolvers();
  #prompt = Promise.withResolvers();
  exited = this.#exit.promise;
  /** Resolves when the run has sent its prompt. */
  prompted = this.#prompt.promise;

  constructor(spec) {
    this.spec = spec;
  }

  warm() {
    this.isWarm = true;
  }

  async start(spec, listener) {
    this.spec = spec;
    this.listener = listener;
  }

  send(command) {
    this.sent.push(command);
    this.#prompt.resolve();
  }

  async end() {
    this.die("Ended.");
  }

  die(cause) {
    this.hasEnded = true;
    this.#exit.resolve(cause);
  }

  emit(...records) {
    for (const record of records) {
      this.listener.onOutput();
      this.listener.onRecord(record);
    }
  }

  /** Replies to the latest prompt as Pi does. */
  accept(disposition = "started") {
    const { id } = this.sent.findLast((command) => command.id);
    this.emit({ type: "response", id, command: "prompt", success: true, data: { disposition } });
  }

  answer(text) {
    const message = {
      role: "assistant",
      content: [{ type: "text", text }],
      stopReason: "stop",
      provider: "fake",
      model: "model",
    };
    this.emit({ type: "message_end", message }, { type: "guest", event: { type: "idle" } });
  }
}

function createFake(dir) {
  const children = [];
  const waiting = [];
  const launch = (spec) => {
    children.push(new FakeChild(spec));
    for (const wake of waiting.splice(0)) wake();
    return children.at(-1);
  };
  const { settings } = readSettings({}, {});
  const supervisor = new Supervisor({
    sessionId: crypto.randomUUID(),
    agentDir: dir,
    launcher: { launch },
    poolSize: () => settings.maxConcurrent,
    ask: () => new Promise(() => {}),
    onUsage() {},
  });
  const agent = { name: "worker", body: "", file: "worker.md", excludeTools: [] };
  const model = { provider: "fake", id: "model" };
  const parent = {
    ...{ cwd: dir, agentDir: dir, sessionId: "parent", sessionFile: join(dir, "parent.jsonl"), history: [] },
    ...{
      model,
      models: [model],
      allModels: [model],
      enabledModels: [],
      extensionProviders: [],
      toolFilter: { deny: [] },
      conversations: [],
      mayWrite: true,
      thinking: "off",
      tools: {},
      adapterTools: [],
      settings,
    },
    flags: { unknownFlags: new Map() },
    guards: { depth: 0, maxDepth: 3, stack: [], budgets: [] },
    catalog: { entries: [{ name: "worker", agent }] },
  };
  const callOf = (fields) => ({ agent: "worker", prompt: "Work.", ...fields });
  return {
    ...{ children, settings, supervisor, parent },
    /** Resolves with the child that is launched as the `index`th. */
    async child(index = 0) {
      while (!children[index]) await new Promise((wake) => waiting.push(wake));
      return children[index];
    },
    async start(fields, signal) {
      const call = callOf(fields);
      return supervisor.add({ call, plan: await planCall(call, parent), origin: "tool", background: false, signal });
    },
    async prepare(fields, until = new AbortController().signal) {
      supervisor.prepare(await planCall(callOf(fields), parent), until);
    },
  };
}

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  fake: async ({}, use) => {
    const dir = realpathSync(mkdtempSync(join(tmpdir(), "pi-fake-")));
    const fake = createFake(dir);
    await use(fake);
    await fake.supervisor.close("The test is over.");
    fake.supervisor.scratch.clear();
    rmSync(dir, { recursive: true });
  },
});

/** Starts a run, and resolves once its child has accepted the prompt. */
export async function running(fake, fields) {
  const child = fake.child(fake.children.length);
  const run = await fake.start(fields);
  await (await child).prompted;
  (await child).accept();
  return { run, child: await child };
}
