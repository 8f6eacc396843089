// Starts `prerun ui` and a headless Chromium, or exits as a skipped test when it cannot.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { delimiter, dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { CHROMIUM_ARGUMENTS, CHROMIUM_NAMES, findProgram, skipIfMissing } from "./browsers.js";

const program = resolve(process.env.PRERUN ?? "build/prerun");

/** Each frame and each pixel costs CPU time, and so does an address bar, which an app's window lacks. */
export async function startBrowser() {
  const executablePath = findProgram(CHROMIUM_NAMES);
  const { chromium } = await import("playwright-core").catch(skipIfMissing("playwright-core"));
  return chromium.launchPersistentContext("", {
    executablePath,
    args: [...CHROMIUM_ARGUMENTS, "--app=data:text/html,"],
    permissions: ["clipboard-read", "clipboard-write"],
    reducedMotion: "reduce",
    viewport: { width: 900, height: 400 },
  });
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
  return { url: String(JSON.parse(line).url), pid: server.pid, stop };
}

/**
 * What a shell line that ends in a `prerun` command prints with --json.
 * @param {string} line
 * @param {string} [cwd]
 */
export function commandLineJson(line, cwd) {
  const env = { ...process.env, PATH: `${dirname(program)}${delimiter}${process.env.PATH}` };
  return JSON.parse(execFileSync("sh", ["-c", `${line} --json`], { env, cwd, encoding: "utf8", stdio: "pipe" }));
}
