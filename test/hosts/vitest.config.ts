import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/hosts/*.host.ts"],
    globalSetup: "test/hosts/set-up.ts",
    testTimeout: 240_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
});
