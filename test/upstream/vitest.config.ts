import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/upstream/*.upstream.ts"],
    testTimeout: 900_000,
    hookTimeout: 300_000,
    // The in-memory provider's ports are fixed.
    fileParallelism: false,
  },
});
