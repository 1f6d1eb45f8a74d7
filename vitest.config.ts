import { defineConfig } from "vitest/config";

export default defineConfig({
  // Most tests start several real Pi processes, each of which keeps a core busy while it starts.
  test: { include: ["test/**/*.test.ts"], testTimeout: 120_000, hookTimeout: 60_000, maxWorkers: 2 },
});
