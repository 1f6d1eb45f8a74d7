import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { inBackground, results, start } from "../support/background.ts";
import { delegate, gate } from "../support/model.ts";
import { until } from "../support/sandbox.ts";
import { test } from "../support/test.ts";

describe("the end of the parent session", () => {
  test("a switch asks first, then stops the children and records it", async ({ box }) => {
    const pi = box.start();
    const child = gate("never");
    await start(box, pi, child);
    await child.reached;
    const { sessionFile } = await pi.send("get_state");
    for (const confirmed of [false, true]) {
      void pi
        .next((event) => event.method === "confirm")
        .then(({ id }) => pi.write({ type: "extension_ui_response", id, confirmed }));
      expect(await pi.send("new_session")).toEqual({ cancelled: !confirmed });
      expect(box.children()).toHaveLength(confirmed ? 0 : 1);
    }
    expect(readFileSync(sessionFile, "utf8")).toContain("stopped:\\nStopped because the user left this session.");
    expect((await pi.delegate({ agent: "explore", prompt: "x" })).isError).toBe(false);
    expect([pi.stderr, pi.events.filter(({ type }) => type === "extension_error")]).toEqual(["", []]);
  });

  test("a reload stops them, and their ids and temporary conversations still continue", async ({ box }) => {
    box.write(
      join(box.agentDir, "extensions/reload.ts"),
      'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });',
    );
    const pi = box.start();
    const failed = await pi.delegate({ agent: "explore", prompt: box.model.script({ status: 400, text: "No" }) });
    const child = gate("never");
    await start(box, pi, child);
    await child.reached;
    await pi.send("prompt", { message: "/again" });
    expect(box.children()).toEqual([]);
    expect(await results(pi)).toEqual([expect.stringContaining("Stopped because Pi reloaded.")]);
    expect(
      await pi.control({ action: "message", id: failed.details.runs[0].id, message: box.model.script("Back.") }),
    ).toMatchObject({ output: "Back." });
    await pi.quit();
    expect([pi.stderr, box.temporary()]).toEqual(["", []]);
  });

  test.for([
    ["quit", "Pi quit"],
    ["SIGKILL", "Pi died"],
  ])("after %s the model is told once, and can continue the run", async ([how, cause], { box }) => {
    const first = box.start();
    const child = gate("never");
    const { id, prompt } = await start(box, first, child);
    await child.reached;
    if (how === "quit") await first.quit();
    else first.process.kill(how);
    await until(() => box.processes().length === 0);
    const second = box.start(["--continue"]);
    await second.send("get_state");
    await second.quit();

    const pi = box.start(["--continue"]);
    expect(await results(pi)).toEqual([expect.stringContaining(`stopped:\nStopped because ${cause}`)]);
    await pi.control({ action: "message", id, message: box.model.script(({ users }) => users[0]) });
    await until(async () => (await results(pi))[1]?.endsWith(`completed:\n${prompt}`));
  });

  test("Escape in a foreground call also ends the background work below it", async ({ box }) => {
    const leaf = gate("never");
    const middle = box.model.script(inBackground({ agent: "explore", prompt: box.model.script(leaf) }), "Waiting.");
    const pi = box.start();
    const pending = pi.prompt(box.model.script(delegate({ agent: "general", prompt: middle })));
    await leaf.reached;
    await pi.send("abort");
    expect((await pending)[0].text).toContain("stopped:");
    await until(() => box.processes().length === 0);
  });
});
