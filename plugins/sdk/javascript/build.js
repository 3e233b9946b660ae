// Run by `restage plugin build` in a plugin's folder, with the name of the file to write.
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { componentize } from "@bytecodealliance/componentize-js";

// componentize-js cannot open a folder of WIT, so it gets the files as one, with one package line.
const PACKAGE = /^(\/\/\/.*\n)*package .*;$/m;
const files = readdirSync("restage-sdk/wit").map((name) => readFileSync(`restage-sdk/wit/${name}`, "utf8"));

const { component } = await componentize({
  sourcePath: "restage-sdk/component.js",
  witWorld: files.map((text, position) => (position ? text.replace(PACKAGE, "") : text)).join("\n"),
  worldName: "plugin",
  // A plugin reaches the web through Restage's own `http`, which heeds its grants.
  disableFeatures: ["http", "fetch-event"],
});
writeFileSync(process.argv[2], component);
