// The web form as a user meets it, against the built program.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { commandLineJson, startBrowser, startServer } from "./harness.js";

const browser = await startBrowser();
const server = await startServer();
const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
const page = await context.newPage();

/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => /Content Security Policy/.test(line.text()) && faults.push(line.text()));
page.on("request", (request) => request.url().startsWith(server.url) || faults.push(request.url()));

/** @param {"answered" | "failed"} expected */
async function settled(expected = "answered") {
  const body = await page.waitForSelector("body:is([data-state=answered], [data-state=failed])");
  assert.equal(await body.getAttribute("data-state"), expected, await page.innerText("#problems"));
}

/**
 * @param {string} fragment
 * @param {"answered" | "failed"} expected
 */
async function open(fragment, expected = "answered") {
  await page.goto("about:blank");
  await page.goto(`${server.url}#${fragment}`);
  await settled(expected);
}

/** @param {string} label */
function field(label) {
  return page.getByLabel(label, { exact: true }).and(page.locator("input:visible, select:visible"));
}

/** @param {string} name */
function press(name) {
  return page.getByRole("button", { name, exact: true }).click();
}

/** @param {string} name */
async function copiedBy(name) {
  await press(name);
  await page.getByText(`${name.slice("Copy ".length)} copied`).waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

/** @param {string} name */
async function savedBy(name) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(name)]);
  return readFileSync(await download.path());
}

/** @param {Buffer} buffer */
function load(buffer) {
  return page.setInputFiles("#file", { name: "saved.json", mimeType: "application/json", buffer });
}

/** The page's result, which must be that of its own command line too. */
async function shownResult() {
  const result = JSON.parse(String(await savedBy("JSON")));
  assert.deepEqual(result, commandLineJson(await copiedBy("Copy command")));
  return result;
}

/** @param {string} label */
async function errorBeside(label) {
  assert.equal(await field(label).getAttribute("aria-invalid"), "true");
  return field(label).locator("..").locator(".error").innerText();
}

/** @type {Record<string, () => Promise<void>>} */
const tests = {
  async "filled in, saved and reloaded, it matches the command line"() {
    await open("");
    await field("Model").selectOption("llama2-13b");
    await field("Server").selectOption("dgx-a100");
    await page.getByText("Server details", { exact: true }).click();
    assert.equal(await field("Dense TFLOPS").getAttribute("placeholder"), "312");
    await field("GPU memory").fill("40 GB");
    await field("Dataset tokens").fill("20B");
    await field("Global batch").fill("64");
    await settled();
    const expected = commandLineJson(
      "prerun size --model llama2-13b --platform dgx-a100 --gpu-memory 40GB --tokens 20B --global-batch 64",
    );
    assert.deepEqual(await shownResult(), expected);
    const best = expected.techniques.at(-1);
    assert.match(await page.innerText("#cards"), new RegExp(`^Servers\\s+${best.servers}\\s+${best.gpus} GPUs`));
    assert.equal(await page.locator(".bars li").count(), expected.techniques.length);
    assert.match(await page.innerText(".bars li"), /data parallel\s+cannot fit/);

    const [saved, link] = [await savedBy("Save"), await copiedBy("Copy link")];
    await press("Reset");
    assert.equal(await field("Model").inputValue(), "llama3-8b");
    await load(Buffer.from(`\ufeff${String(saved).replaceAll("\n", "\r\n")}`, "utf16le"));
    await page.getByText("Loaded saved.json").waitFor();
    assert.equal(await field("Model").inputValue(), "llama2-13b");
    await press("Reset");
    await load(saved);
    await page.waitForURL(/llama2-13b/);
    await settled();
    assert.deepEqual(await shownResult(), expected);
    await open(new URL(link).hash.slice(1));
    await page.reload();
    await settled();
    assert.equal(await field("Dataset tokens").inputValue(), "20B");
    assert.deepEqual(await shownResult(), expected);
  },

  async "the chart's figures are the report's, and a sized job goes on to the band"() {
    await open("model=gpt2&global_batch=64");
    for (const [measure, column] of [["Time", "time"], ["Cost", "cost"]]) {
      await page.getByRole("radio", { name: measure }).check();
      const index = (await page.locator("#report th").allInnerTexts()).indexOf(column);
      const cell = await page.locator("#report td").nth(index).innerText();
      assert.equal(await page.innerText(".bars .value"), cell);
    }
    const sized = (await shownResult()).techniques.at(-1);
    await press("See how it scales →");
    await settled();
    const { points, doublings } = await shownResult();
    assert.equal(points.length, 3);
    assert.equal(points[0].gpus, sized.gpus);
    assert.ok(points[0].step_time_s.low < sized.step_time_s && sized.step_time_s < points[0].step_time_s.high);
    assert.equal(await page.locator(".band circle").count(), points.length + doublings.length);
  },

  async "a model with no ready-made job is given a layout that fits"() {
    await open("task=inference&model=llama2-70b&output_tokens=4");
    const [sized] = (await shownResult()).techniques;
    assert.ok(sized.gpus > 1, "138 GB of weights need more than one GPU");
    await page.getByRole("radio", { name: "How will it scale?" }).check();
    await settled();
    assert.equal((await shownResult()).points[0].gpus, sized.gpus);
    await page.goBack();
    await page.getByText("Each precision").waitFor();
  },

  async "a slow network shows its knee"() {
    await open("view=scale&server=ethernet-100g&gpus=8,32&global_batch=32");
    const { knee } = await shownResult();
    assert.equal(knee.gpus, 16, "the first count that leaves the server");
    assert.match(await page.innerText("#cards"), /Knee\s+16 GPUs/);
    assert.equal(await page.locator(".band line.knee").count(), 1);
  },

  async "a custom model is sized for inference"() {
    await open("task=inference");
    await field("Model").selectOption("Custom model");
    assert.equal(await field("Hidden size").inputValue(), "4096");
    await field("Layers").fill("4");
    await field("Requests/s").fill("1");
    await field("Concurrency").fill("4");
    assert.equal(await field("Requests/s").inputValue(), "");
    await settled();
    assert.equal(await field("Dataset tokens").count(), 0);
    const { techniques } = await shownResult();
    // Keys and values, of 4 layers with 8 heads of 128, in two bytes.
    assert.equal(techniques[0].cache_bytes_per_token, 2 * 4 * 8 * 128 * 2);
  },

  async "errors stand beside their fields, as text"() {
    await open("model=gpt2&tokens=<b>many</b>&gpu_memory=80", "failed");
    assert.match(await errorBeside("Dataset tokens"), /"<b>many<\/b>" is not a count/);
    assert.match(await errorBeside("GPU memory"), /has no unit/);
    await field("Dataset tokens").fill("");
    await field("GPU memory").fill("");
    await page.getByText("Model details", { exact: true }).click();
    await field("Layers").fill("0");
    await settled("failed");
    assert.match(await errorBeside("Layers"), /out of range/);
    await field("Layers").fill("2");
    await settled();
    assert.equal(await page.locator("[aria-invalid=true]").count(), 0);
    await load(Buffer.from('{"kind": "training"}'));
    await page.getByText("saved.json cannot be loaded").waitFor();
    assert.equal(await field("Layers").inputValue(), "2");
    await open("model=config.json", "failed");
    assert.match(await errorBeside("Model"), /reads no files/);
  },

  async "every field has a tooltip, and the keyboard reaches both"() {
    await open("model=gpt2");
    const explained = await page.$$eval(".field", (boxes) =>
      boxes.map((box) => Boolean(box.querySelector("[role=tooltip]")?.textContent)),
    );
    assert.ok(explained.length > 40 && explained.every(Boolean));
    for (let i = 0; i < 20 && (await page.locator("#field-tokens:focus").count()) === 0; i++)
      await page.keyboard.press("Tab");
    await page.keyboard.type("1B\n");
    await page.keyboard.press("Tab");
    assert.match(await page.getByRole("tooltip").innerText(), /Tokens to train on/);
    await page.keyboard.press("Escape");
    assert.equal(await page.getByRole("tooltip").count(), 0);
    await settled();
    assert.match((await page.textContent("#command")) ?? "", /--tokens 1B/);
    await page.getByRole("radio", { name: "Training" }).press("ArrowRight");
    await settled();
    assert.match(await page.innerText("#title"), /^Serving gpt2/);
  },

  async "both views fit a narrow window"() {
    await page.setViewportSize({ width: 320, height: 640 });
    for (const fragment of ["model=gpt2", "view=scale&task=inference&model=gpt2&concurrency=1&output_tokens=4"]) {
      await open(fragment);
      await page.getByText("Server details", { exact: true }).click();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
      assert.equal(await page.innerText("#peek"), await page.innerText("#finding"));
    }
  },

  async "a stopped server is reported"() {
    await server.stop();
    await field("GPU counts").fill("4, 16");
    await settled("failed");
    assert.match(await page.innerText("#problems"), /still running/);
  },

  async "no script failed, and nothing came from outside"() {
    assert.deepEqual(faults, []);
  },
};

for (const [name, test] of Object.entries(tests)) {
  try {
    await test();
    console.log(`ok: ${name}`);
  } catch (error) {
    console.error(`FAILED: ${name}\n`, error);
    process.exitCode = 1;
  }
}
await browser.close();
await server.stop();
