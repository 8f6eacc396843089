// Finds the installed browsers and starts them headless, or exits as a skipped test when it cannot.
// Playwright drives only its own build of Firefox, so what runs in both browsers uses Puppeteer.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

const SKIPPED = 77;
const DOWNLOAD_LIMIT_MS = 30_000;

export const CHROMIUM_NAMES = ["chromium", "chromium-browser", "google-chrome"];
export const CHROMIUM_ARGUMENTS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--in-process-gpu",
  "--disable-smooth-scrolling",
];

// Firefox looks up no name and uses no proxy, so it reaches only files and 127.0.0.1.
const FIREFOX_OFFLINE = {
  "network.dns.disabled": true,
  "network.trr.mode": 5,
  "network.proxy.type": 0,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "app.normandy.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.topsites.contile.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "telemetry.fog.test.localhost_port": -1,
};

// Each spare process costs CPU time at the start.
const FIREFOX_LEAN = {
  "dom.ipc.processPrelaunch.enabled": false,
  "extensions.webextensions.remote": false,
  "browser.newtab.preload": false,
  "browser.download.alwaysOpenPanel": false,
  "layout.frame_rate": 20,
};

/**
 * @param {string} missing
 * @returns {never}
 */
function skip(missing) {
  console.log(`Skipped: ${missing} is missing; \`./dev browser\` installs it.`);
  process.exit(process.env.PRERUN_BROWSER_REQUIRED ? 1 : SKIPPED);
}

/**
 * For the `catch` of an import.
 * @param {string} name
 * @returns {(error: NodeJS.ErrnoException) => never}
 */
export function skipIfMissing(name) {
  return (error) => {
    if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
    return skip(name);
  };
}

/** The first of these on the PATH. @param {string[]} names */
export function findProgram(names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync) ?? skip(names[0]);
}

/**
 * @param {"chromium" | "firefox"} name
 * @param {string} downloads
 * @returns {import("puppeteer-core").LaunchOptions}
 */
function launchOptions(name, downloads) {
  if (name === "chromium")
    return {
      executablePath: findProgram(CHROMIUM_NAMES),
      args: ["--no-sandbox", ...CHROMIUM_ARGUMENTS],
      downloadBehavior: { policy: "allow", downloadPath: downloads },
    };
  return {
    browser: "firefox",
    executablePath: findProgram(["firefox-esr", "firefox"]),
    // Without this, a released Firefox ignores "services.settings.server".
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    extraPrefsFirefox: {
      ...FIREFOX_OFFLINE,
      ...FIREFOX_LEAN,
      "browser.download.folderList": 2,
      "browser.download.dir": downloads,
    },
  };
}

/**
 * A browser writes to a file of another name, and Firefox keeps an empty one in its place meanwhile.
 * @param {string} folder
 */
async function takeDownload(folder) {
  for (const end = Date.now() + DOWNLOAD_LIMIT_MS; Date.now() < end; await pause(25)) {
    const [name, ...others] = readdirSync(folder);
    if (!name || others.length > 0 || /^\.|\.(part|crdownload)$/.test(name)) continue;
    const path = join(folder, name);
    if (!statSync(path, { throwIfNoEntry: false })?.size) continue;
    const bytes = readFileSync(path);
    rmSync(path);
    return { name, bytes };
  }
  throw new Error(`No download arrived; the folder holds [${readdirSync(folder)}].`);
}

/**
 * Starts a browser, with its one Puppeteer page. `download(() => page.click("#save"))` gives the
 * name and the bytes of the file that the action saves.
 * @param {"chromium" | "firefox"} name
 */
export async function startPage(name) {
  const { launch } = await import("puppeteer-core").catch(skipIfMissing("puppeteer-core"));
  const downloads = mkdtempSync(join(tmpdir(), "prerun-downloads-"));
  process.on("exit", () => rmSync(downloads, { recursive: true, force: true }));
  const browser = await launch(launchOptions(name, downloads));
  const [page] = await browser.pages();
  return {
    page,
    /** @param {() => Promise<unknown>} action */
    async download(action) {
      await action();
      return takeDownload(downloads);
    },
    stop: () => browser.close(),
  };
}
