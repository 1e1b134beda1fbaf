import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Generous, because speed belongs in benchmarks: a timeout here only catches a hang.
    testTimeout: 240_000,
    hookTimeout: 240_000,
    pool: "forks",
    // The tests on real servers mostly wait.
    maxWorkers: 3,
  },
});
