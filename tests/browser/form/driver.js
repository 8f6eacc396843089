// One browser and one server for all the form's tests, and what a user does with them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { commandLineJson, startBrowser, startServer } from "../harness.js";

/** @typedef {Record<string, () => Promise<void>>} Tests */
/** @typedef {{name: string, buffer: Buffer}} Dropped */

const ANSWER_LIMIT_MS = 60_000;

const browser = await startBrowser();
export const server = await startServer();
export const [page] = browser.pages();

/** @type {string[]} */
export const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => /Content Security Policy/.test(line.text()) && faults.push(line.text()));
page.on("request", (request) => request.url().startsWith(server.url) || faults.push(request.url()));

export async function stop() {
  await browser.close();
  await server.stop();
}

export async function ended() {
  return page.evaluate(async (limitMs) => {
    const { body } = document;
    const end = AbortSignal.timeout(limitMs);
    while (!["answered", "failed"].includes(body.dataset.state ?? "") && !end.aborted)
      await new Promise((wake) => {
        end.onabort = wake;
        new MutationObserver((_, observer) => wake(observer.disconnect())).observe(body, { attributes: true });
      });
    return body.dataset.state;
  }, ANSWER_LIMIT_MS);
}

/** @param {"answered" | "failed"} expected */
export async function settled(expected = "answered") {
  const state = await ended();
  if (state !== expected) assert.fail(`${state}, not ${expected}: ${await page.innerText("#problems")}`);
}

/**
 * The page hears of its next question only as far as this stage, and so stays there however fast the server is.
 * @param {string} stage
 */
export function stallAt(stage) {
  return page.evaluate((name) => {
    const { fetch } = window;
    window.fetch = async (...request) => {
      window.fetch = fetch;
      const response = await fetch(...request);
      const text = await response.text();
      const heard = text.includes(name) ? text.slice(0, text.indexOf("\n", text.indexOf(name)) + 1) : text;
      return new Response(new ReadableStream({ start: (stream) => stream.enqueue(new TextEncoder().encode(heard)) }), response);
    };
  }, stage);
}

let loads = 0;

/** A page that remembers nothing. @param {string} fragment */
export function load(fragment) {
  return page.goto(`${server.url}?${++loads}#${fragment}`);
}

/**
 * Follows a link within the page, which is cheaper than loading it.
 * @param {string} fragment
 * @param {"answered" | "failed"} expected
 */
export async function open(fragment, expected = "answered") {
  if (loads === 0) await load(fragment);
  else
    await page.evaluate((hash) => {
      for (const details of document.querySelectorAll("form details")) details.removeAttribute("open");
      history.pushState(null, "", `#${hash}`);
      dispatchEvent(new PopStateEvent("popstate"));
    }, fragment);
  await settled(expected);
}

/**
 * @param {string} label
 * @param {string} [section]
 */
export function field(label, section) {
  const place = section ? `section[aria-label="${section}"]` : "form";
  return page.locator(`${place} .field > label:text-is("${label}") + *`);
}

/** @param {string} summary */
export function unfold(summary) {
  return page.locator(`form details:not([open]) > summary:visible:has-text("${summary}")`).click();
}

/** @param {string} name */
export function press(name) {
  return page.locator(`button:text-is("${name}"):visible`).first().click();
}

/** A view or a task. @param {string} value */
export function turnTo(value) {
  return page.locator(`input[type=radio][value=${value}]`).check();
}

/** @param {string} name */
export async function copiedBy(name) {
  await press(name);
  await page.getByText(`${name.slice("Copy ".length)} copied`).waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

/** @param {string} name */
export async function savedBy(name) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(name)]);
  return readFileSync(await download.path());
}

/** What the JSON button saves, caught before the browser does the dear work of a download. */
export async function shownResult() {
  const text = await page.evaluate(() => {
    const { createObjectURL } = URL;
    const { click } = HTMLAnchorElement.prototype;
    let saved = new Blob();
    URL.createObjectURL = (blob) => ((saved = /** @type {Blob} */ (blob)), "");
    HTMLAnchorElement.prototype.click = () => {};
    document.getElementById("save-json")?.click();
    URL.createObjectURL = createObjectURL;
    HTMLAnchorElement.prototype.click = click;
    return saved.text();
  });
  return JSON.parse(text);
}

/**
 * The page's result, which must be that of its own command line too.
 * @param {string} [folder] that holds the dropped files
 */
export async function checkedResult(folder) {
  const result = await shownResult();
  assert.deepEqual(result, commandLineJson(await shownCommand(), folder));
  return result;
}

export async function shownCommand() {
  return (await page.textContent("#command")) ?? "";
}

/**
 * @param {string} label
 * @param {string} [section]
 */
export async function errorBeside(label, section) {
  assert.equal(await field(label, section).getAttribute("aria-invalid"), "true");
  return field(label, section).locator("..").locator(".error").innerText();
}

/**
 * @param {string} chooser
 * @param {Dropped[]} files
 */
export async function pick(chooser, files) {
  await page.evaluate(() => document.getElementById("notice")?.replaceChildren());
  await page.setInputFiles(chooser, files.map((file) => ({ ...file, mimeType: "application/octet-stream" })));
  await page.waitForSelector("#notice:not(:empty), #refused:not(:empty)");
}
