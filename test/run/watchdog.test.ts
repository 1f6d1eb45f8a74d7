import { afterEach, beforeEach, expect, vi } from "vitest";
import { running, test } from "../support/fake-launcher.ts";

beforeEach(() => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setImmediate", "performance", "Date"] }));
afterEach(() => vi.useRealTimers());

const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1000);
const endOf = async (run) => [(await run.done).outcome, run.snapshot.cause];

test("output restarts the inactivity clock, and silence runs it out", async ({ fake }) => {
  const { run, child } = await running(fake, { inactivityTimeout: 10 });
  await pass(9);
  child.emit({ type: "tool_execution_start", toolCallId: "1", toolName: "bash", args: { command: "sleep 600" } });
  await pass(9);
  expect(run.snapshot.status).toBe("running");
  await pass(2);
  expect(await endOf(run)).toEqual(["inactive", "No activity for 10 s ($ sleep 600)."]);
});

test("an announced retry delay is not inactivity", async ({ fake }) => {
  const { run, child } = await running(fake, { inactivityTimeout: 10 });
  child.emit({ type: "auto_retry_start", attempt: 1, maxAttempts: 3, delayMs: 60_000, errorMessage: "Rate limited" });
  await pass(69);
  expect(run.snapshot.status).toBe("running");
  await pass(2);
  expect((await run.done).outcome).toBe("inactive");
});

test("a busy child is warned at 80% of its time, and then timed out", async ({ fake }) => {
  const { run, child } = await running(fake, { timeout: 100 });
  const warnings = () => child.sent.filter(({ message }) => message?.includes("time-low")).length;
  await pass(79);
  expect(warnings()).toBe(0);
  await pass(20);
  expect([warnings(), run.snapshot.status]).toEqual([1, "running"]);
  await pass(2);
  expect(await endOf(run)).toEqual(["timeout", "Timed out after 100 s (Thinking)."]);
});

test("no clock runs while the user is asked, or while the run is queued", async ({ fake }) => {
  fake.settings.maxConcurrent = 1;
  const { run, child } = await running(fake, { timeout: 10, inactivityTimeout: 5 });
  const queued = await fake.start({ timeout: 10 });
  child.emit({ type: "extension_ui_request", id: "1", method: "confirm", title: "Sure?", message: "" });
  await pass(1000);
  expect([run.snapshot.asking, run.snapshot.status, queued.snapshot.status]).toEqual(["Sure?", "running", "queued"]);
  child.emit({ type: "guest", event: { type: "dialogs_closed" } });
  await pass(6);
  expect((await run.done).outcome).toBe("inactive");
});

test("a command within its own timeout is no inactivity, and excuses nothing once it has ended", async ({ fake }) => {
  const { run, child } = await running(fake, { inactivityTimeout: 10 });
  const command = { toolCallId: "1", toolName: "bash", args: { command: "make", timeout: 600 } };
  child.emit({ type: "tool_execution_start", ...command });
  await pass(300);
  expect(run.snapshot.status).toBe("running");
  child.emit({ type: "tool_execution_end", ...command });
  await pass(11);
  expect((await run.done).outcome).toBe("inactive");
});

test("a suspended machine counts against neither clock", async ({ fake }) => {
  const { run } = await running(fake, { inactivityTimeout: 10, timeout: 20 });
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + 3_600_000);
  await pass(5);
  expect(run.snapshot.status).toBe("running");
  await pass(6);
  expect((await run.done).outcome).toBe("inactive");
  clock.mockRestore();
});
