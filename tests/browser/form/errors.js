// What is wrong is marked where it was typed, and long work can be stopped.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { errorBeside, field, open, page, pick, press, server, settled, shownCommand } from "./driver.js";

/** The server learns of a closed connection a little after the page does. */
const POLL_MS = 10, MOST_POLLS = 500;

/** @type {import("./driver.js").Tests} */
export const tests = {
  async "errors stand beside their fields, as text"() {
    await open("model=gpt2&tokens=<b>many</b>&gpu_memory=80&heads=7", "failed");
    assert.match(await errorBeside("Dataset tokens"), /"<b>many<\/b>" is not a count/);
    assert.match(await errorBeside("GPU memory"), /has no unit/);
    assert.match(await errorBeside("Attention heads"), /7 heads/);
    assert.equal(await page.locator("[aria-invalid=true]").count(), 3);
    for (const label of ["Dataset tokens", "GPU memory", "Attention heads"]) await field(label).fill("");
    await field("Layers").fill("2");
    await settled();
    assert.equal(await page.locator("[aria-invalid=true]").count(), 0);
    await pick("#file", [{ name: "saved.json", buffer: Buffer.from('{"kind": "training"}') }]);
    assert.match(await page.innerText("#notice"), /saved\.json cannot be loaded/);
    assert.equal(await field("Layers").inputValue(), "2");
  },

  async "counts that cannot run are marked, with the nearest that can"() {
    await open("view=scale&model=gpt3-175b&gpus=100,200", "failed");
    assert.match(await errorBeside("GPU counts"), /100 GPUs cannot run.*64 and 128.*200 GPUs cannot run.*192 and 256/);
    await open("view=scale&model=gpt2&global_batch=16&gpus=8,15");
    assert.match(await errorBeside("GPU counts"), /^15 GPUs cannot run.*8 and 16/);
    await press("Use 8, 16");
    await settled();
    assert.match(await shownCommand(), /--gpus 8,16$/);
    assert.equal(await page.innerText("#problems"), "");
  },

  async "a missed latency target is not a model that cannot fit"() {
    await open("model=gpt2&task=inference&itl=1us&output_tokens=2");
    assert.match(await errorBeside("Next tokens in"), /The model fits/);
    assert.doesNotMatch(await page.innerText("#output"), /cannot fit/);
  },

  async "long work shows its progress, and Cancel ends it"() {
    const children = () => readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8");
    await open("view=scale&model=gpt3-175b&global_batch=65536&quick=false&gpus=1", "failed");
    await field("GPU counts").fill("512, 1024");
    await page.getByText(/^Simulating · \d+ of \d+/).waitFor();
    assert.notEqual(children(), "");
    await press("Cancel");
    await page.getByText("Cancelled: the simulation has stopped").waitFor();
    for (let i = 0; i < MOST_POLLS && children() !== ""; i++) await pause(POLL_MS);
    assert.equal(children(), "");
    assert.equal(await page.locator("button:focus").innerText(), "Simulate again");
  },

  async "every field has a tooltip, and the keyboard reaches both"() {
    await open("model=gpt2");
    const explained = await page.$$eval(".field", (boxes) =>
      boxes.map((box) => Boolean(box.querySelector("[role=tooltip]")?.textContent)),
    );
    assert.ok(explained.length > 25 && explained.every(Boolean));
    await page.focus("#pick");
    for (let i = 0; i < 20 && (await page.locator("#field-tokens:focus").count()) === 0; i++)
      await page.keyboard.press("Tab");
    await page.keyboard.type("1B\n");
    await page.keyboard.press("Tab");
    assert.match(await page.locator("[role=tooltip]:visible").last().innerText(), /Tokens to train on/);
    await page.keyboard.press("Escape");
    assert.equal(await page.locator("[role=tooltip]:visible").count(), 0);
    await settled();
    assert.match(await shownCommand(), /--tokens 1B/);
    await page.locator("[value=training]").press("ArrowRight");
    await settled();
    assert.match(await page.innerText("#title"), /^Serving gpt2/);
    await field("Requests/s").fill("1");
    await field("Concurrency").fill("4");
    assert.equal(await field("Requests/s").inputValue(), "");
  },
};
