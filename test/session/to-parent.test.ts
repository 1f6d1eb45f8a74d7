import { expect } from "vitest";
import { gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

test.for([false, true])(
  "a child shows signs of life while its own child is silent (in the background: %s)",
  async (background, { box }) => {
    const silent = gate("Done.");
    const child = box.start([], { env: { PI_SUBAGENT_DEPTH: "1" } });
    const heartbeats = () => child.events.filter(({ statusText }) => statusText === '{"type":"waiting"}').length;
    const pending = child.tool("subagent", {
      background,
      calls: [{ agent: "general", prompt: box.model.script(silent) }],
    });
    await silent.reached;
    const before = heartbeats();
    await until(() => heartbeats() > before + 1);
    silent.open();
    expect((await pending).isError).toBe(false);
  },
);
