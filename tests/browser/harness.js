// Starts `prerun ui` and a headless Chromium, or exits as a skipped test when it cannot.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";

const SKIPPED = 77;
const program = resolve(process.env.PRERUN ?? "build/prerun");

/**
 * @param {string} missing
 * @returns {never}
 */
function skip(missing) {
  console.log(`Skipped: ${missing} is missing; \`./dev browser\` installs it.`);
  process.exit(process.env.PRERUN_BROWSER_REQUIRED ? 1 : SKIPPED);
}

export async function startBrowser() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath = ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(existsSync);
  if (!executablePath) skip("chromium");
  const { chromium } = await import("playwright-core").catch((error) => {
    if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
    return skip("playwright-core");
  });
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...quiet] });
}

export async function startServer() {
  const server = spawn(program, ["ui", "--port", "0", "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => server.kill());
  const [line] = await once(createInterface(server.stdout), "line");
  async function stop() {
    if (server.exitCode !== null) return;
    server.kill();
    await once(server, "exit");
  }
  return { url: String(JSON.parse(line).url), stop };
}

/** What a shell line that starts with `prerun` prints with --json. @param {string} line */
export function commandLineJson(line) {
  const env = { ...process.env, PATH: `${dirname(program)}${delimiter}${process.env.PATH}` };
  return JSON.parse(execFileSync("sh", ["-c", `${line} --json`], { env, encoding: "utf8" }));
}
