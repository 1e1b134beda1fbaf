#!/usr/bin/env node
// Starts the bundle from V8's code cache: compiling it afresh takes longer than a small plan does.
// V8 ignores a cache that another version made, and then simply compiles.
const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");
const { Script } = require("node:vm");

// The bundle copies objects with Object.assign, which would take a `__proto__` key in a user's input as a prototype.
Reflect.deleteProperty(Object.prototype, "__proto__");

const [filename, cache] = [`${__dirname}/bundle.cjs`, `${__dirname}/bundle.cache`];
const source = `(function (require, bundleUrl) {${readFileSync(filename, "utf8")}\n})`;
const script = new Script(source, { filename, cachedData: existsSync(cache) ? readFileSync(cache) : undefined });
// The build sets this while it runs some plans, so that the cache holds the functions that a plan calls.
if (process.env.ROLLWRIGHT_RECORD_CACHE) process.on("exit", () => writeFileSync(cache, script.createCachedData()));
script.runInThisContext()(require, pathToFileURL(filename).href);
