// Dropped files: what the page says of them, and their part in the answer.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { checkedResult, field, open, page, pick, press, settled, shownCommand, shownResult, turnTo } from "./driver.js";

/** @param {string} path */
function example(path) {
  return { name: basename(path), buffer: readFileSync(`examples/${path}`) };
}

/** @param {import("./driver.js").Dropped[]} files */
async function take(...files) {
  await pick("#picked", files);
  await settled();
}

/** @type {import("./driver.js").Tests} */
export const tests = {
  async "a dropped config.json is the model"() {
    await open("model=gpt2&global_batch=8");
    await page.evaluate((text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "config.json"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }, String(example("config.json").buffer));
    await page.getByText("Read config.json").waitFor();
    await settled();
    assert.match(await page.innerText("#files"), /config\.json[^]*1\.1B parameters[^]*Layers 22/);
    assert.equal(await field("Model").inputValue(), "config.json");
    assert.equal((await checkedResult("examples")).model, "config.json");
    await press("Remove");
    await settled();
    assert.doesNotMatch(await shownCommand(), /config/);
  },

  async "a launch script, a topology and a log take part together"() {
    const files = ["megatron-args.sh", "topology.conf", "all-reduce-16-gpus.log"].map(example);
    await open("view=scale&model=gpt2&gpus=8,16&global_batch=16");
    await take(...files);
    const told = await page.innerText("#files");
    assert.match(told, /Tensor parallel 2[^]*Assumed[^]*--lr/);
    assert.match(told, /8 servers[^]*all-reduce at 6 sizes on 16 GPUs[^]*benchmarks settle/);
    assert.match(await shownCommand(), /calibrate all-reduce.* scale megatron-args\.sh .*import=topology\.conf .*--calibration/);
    const folder = mkdtempSync(join(tmpdir(), "prerun-form-"));
    try {
      for (const { name, buffer } of files) writeFileSync(join(folder, name), buffer);
      await checkedResult(folder);
    } finally {
      rmSync(folder, { recursive: true });
    }
    await turnTo("size");
    await settled();
    await field("Model").selectOption("Custom model");
    await settled();
    assert.match(await field("Model").locator("..").innerText(), /8\.03B parameters/);
  },

  async "the files of a trace are one job"() {
    await open("model=gpt2&gpus=2,8");
    await take(example("ddp-trace/rank-0.json"), example("ddp-trace/rank-1.json"));
    assert.match(await page.innerText("#files"), /rank-0\.json and 1 more[^]*2 of 2 ranks[^]*Assumed/);
    assert.equal(await field("Model").count(), 0);
    assert.match(await shownCommand(), /^prerun scale trace /);
    await turnTo("size");
    await settled();
    assert.match(await page.innerText("#files"), /Not used here/);
  },

  async "a trace of requests is the load, until it is removed"() {
    await open("model=qwen3-4b&layers=2&global_batch=8&input_tokens=16&output_tokens=2");
    await take(example("requests.csv"));
    assert.match(await page.innerText("#files"), /10 requests over 12\.5 s/);
    assert.match(await page.innerText("#finding"), /0\.72 requests\/s/);
    assert.equal(await field("Prompt tokens").count(), 0);
    await press("Remove");
    await settled();
    assert.match(await shownCommand(), /--input-tokens 16 .*--inference$/);
  },

  async "measured points, dropped or typed, pin the band"() {
    await open("view=scale&model=gpt2&gpus=8,32&weak=true");
    await take(example("small-fsdp.json"), example("measured-steps.csv"));
    await field("Measured step times").fill("32: 600ms");
    await settled();
    const { step_time_s } = (await shownResult()).points[1];
    assert.ok(Math.abs(step_time_s.mid / 0.6 - 1) < 0.02, `${step_time_s.mid} s`);
    assert.equal(await page.locator(".band .measured").count(), 3);
    await pick("#picked", [{ name: "other.csv", buffer: Buffer.from("gpus,global_batch,step_time_s\n8,64,4\n") }]);
    await settled("failed");
    assert.match(await page.innerText("#files .faulty"), /^other\.csv[^]*is 64/);
  },

  async "a file that is refused or lost says why, as text"() {
    await open("model=gpt2");
    await pick("#picked", [{ name: "<i>notes.json", buffer: Buffer.from('{"base": "<b>other</b>.json"}') }]);
    assert.match(await page.innerText("#refused"), /^<i>notes\.json was not taken: .*follows no path/);
    await press("Dismiss");
    await open("format=2&model=config.json&file=model:00:config.json", "failed");
    assert.match(await page.innerText("#files"), /no longer has this file/);
    await take(example("config.json"));
    await take(example("deepspeed-zero3.json"), example("small-fsdp.json"));
    assert.match(await page.innerText("#refused"), /^deepspeed-zero3\.json was not taken: .*one job/);
    await press("Dismiss");
  },

  async "lost files that are dropped again change no choice"() {
    const lost = "file=job:00:small-fsdp.json&file=network:01:topology.conf&network_file_2=topology.conf";
    await open(`format=2&model=gpt2&layers=2&global_batch=8&${lost}`, "failed");
    await take(example("small-fsdp.json"), example("topology.conf"));
    assert.match(await shownCommand(), /--model gpt2 /);
    assert.doesNotMatch(await shownCommand(), /topology/);
  },
};
