import { expect } from "vitest";
import { planCall } from "../../src/plan/plan.ts";
import { Run } from "../../src/run/run.ts";
import { running, test } from "../support/fake-launcher.ts";

test("the first cause ends a run", async ({ fake }) => {
  const { run, child } = await running(fake);
  void run.stop("First.");
  child.answer("Too late.");
  child.die("Second.");
  expect(await run.done).toMatchObject({ status: "idle", outcome: "stopped", cause: "First." });
  expect(run.steer("More")).toBe(false);
});

test("a child that dies fails its run with the cause", async ({ fake }) => {
  const { run, child } = await running(fake);
  child.die("The child was killed.");
  expect(await run.done).toMatchObject({ outcome: "failed", cause: "The child was killed." });
});

test("a message that lands after the child has settled keeps the run open", async ({ fake }) => {
  const { run, child } = await running(fake);
  run.steer("One more thing");
  child.answer("First.");
  expect(run.snapshot).toMatchObject({ status: "running", unread: ["One more thing"] });
  child.accept();
  child.answer("Second.");
  expect(await run.done).toMatchObject({
    outcome: "completed",
    output: expect.stringMatching(/Second\.$/),
    unread: [],
  });
});

test("every one of many parallel writes is listed by its own path", async ({ fake }) => {
  const { run, child } = await running(fake);
  const paths = Array.from({ length: 70 }, (_, n) => `dir  ${n}/${"x".repeat(n * 10 + 1)}`);
  const write = (type, path) => ({ type, toolCallId: path.slice(0, 9), toolName: "write", args: { path } });
  child.emit(...paths.map((path) => write("tool_execution_start", path)));
  child.emit(...paths.map((path) => write("tool_execution_end", path)));
  expect(run.snapshot.files).toEqual(paths);
});

test("a stop does not wait for an early lease that is still waiting for its lock", async ({ fake }) => {
  const call = { agent: "worker", prompt: "Work." };
  const never = new Promise(() => {});
  const releases = [];
  const lease = { admitted: never, ready: never, release: async () => releases.push("released") && {} };
  const deps = { claimLease: () => lease, ensureSearchTools: async () => [] };
  const run = new Run({ id: "r1", call, plan: await planCall(call, fake.parent) }, deps);
  expect((await run.stop()).outcome).toBe("stopped");
  expect(releases).toEqual(["released"]);
});

test("an answer does not wait for the child's exit", async ({ fake }) => {
  const { run, child } = await running(fake);
  child.end = () => child.exited;
  child.answer("Done.");
  expect([(await run.done).output, child.hasEnded]).toEqual(["Done.", false]);
  child.die("Ended.");
});
