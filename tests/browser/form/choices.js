// The same choices give the same answer, by any path.
import assert from "node:assert/strict";
import { commandLineJson } from "../harness.js";
import {
  checkedResult, copiedBy, ended, field, load, open, page, pick, press, savedBy, settled, shownCommand, shownResult,
  stallAt, turnTo, unfold,
} from "./driver.js";

const SEED = Number(process.env.PRERUN_SEED ?? 1);
const WALKS = Number(process.env.PRERUN_WALKS ?? 3);
const STEPS = 8;

/** Few GPUs and small models, with some values that fail. @type {Record<string, string[]>} */
const MOVES = {
  view: ["size", "scale", "scale", "compare"],
  task: ["training", "training", "inference"],
  model: ["gpt2", "qwen3-4b", "llama3-1b", "mistral-7b"],
  server: ["dgx-h100", "dgx-a100", "workstation"],
  layers: ["2", "4", ""],
  sparse_tflops: ["400", ""],
  global_batch: ["16", "32"],
  seq_len: ["256", "512"],
  gpus: ["2, 4", "8, 16", "3", ""],
  tp: ["2", "5", ""],
  serving_tp: ["2", ""],
  weak: ["true", "false"],
  workload: ["sized", "custom", ""],
  concurrency: ["2", ""],
  output_tokens: ["2", "4"],
};
const START = { view: "scale", task: "training", model: "gpt2", global_batch: "16", seq_len: "256", output_tokens: "2" };

/** Park and Miller's generator. @param {number} seed */
function picker(seed) {
  let state = seed * 7919;
  return /** @template T @param {T[]} items */ (items) => {
    state = (state * 48271) % 2147483647;
    return items[state % items.length];
  };
}

/** All that the page says. */
async function everything() {
  const state = await ended();
  return page.evaluate((isAnswered) => {
    /** @type {NodeListOf<HTMLInputElement>} */
    const controls = document.querySelectorAll(".field > :is(input, select)");
    const parts = ["problems", ...(isAnswered ? ["command", "title", "finding", "cards", "report"] : [])];
    return [
      ...[...controls].map(({ name, value, checked, placeholder, parentElement }) => {
        return [name, value, checked, placeholder, parentElement?.textContent].join(" | ");
      }),
      ...parts.map((id) => document.getElementById(id)?.textContent),
    ];
  }, state === "answered");
}

/**
 * Sends the events of a user's change, whether or not its details are unfolded.
 * @param {[id: string, value: string]} move
 */
function make(move) {
  return page.evaluate(([id, value]) => {
    const control = /** @type {HTMLInputElement | null} */ (
      document.querySelector(`#field-${id}, [name=${id}][value="${value}"]`)
    );
    if (!control) return false;
    if (control.type === "radio") return control.click(), true;
    if (control.type === "checkbox") control.checked = value === "true";
    else control.value = value;
    return control.dispatchEvent(new Event("input"));
  }, move);
}

/**
 * @param {object} form
 * @param {"answered" | "failed"} expected
 */
async function loadForm(form, expected = "answered") {
  await pick("#file", [{ name: "saved.json", buffer: Buffer.from(JSON.stringify(form)) }]);
  await settled(expected);
}

/** @type {import("./driver.js").Tests} */
export const tests = {
  async "a model that follows another has its own job, there and in the sizer"() {
    await open("view=scale&model=gpt2");
    await field("Model").selectOption("gpt3-175b");
    await field("GPU counts").fill("512, 4096");
    await settled();
    assert.equal(await shownCommand(), "prerun scale gpt3-175b --platform dgx-h100 --quick --gpus 512,4096");
    const { knee } = await shownResult();
    assert.ok(knee.noisy_gpus && knee.noisy_gpus < (knee.quiet_gpus ?? Infinity), "a noisy network bends it sooner");
    const quiet = knee.quiet_gpus ? `${knee.quiet_gpus} GPUs` : "no knee";
    assert.match(await page.innerText("#cards"), RegExp(`quiet network\\s+${quiet}[^]*noisy network\\s+${knee.noisy_gpus} GPUs`));
    assert.match((await page.textContent(".band")) ?? "", /noisy knee/);
    await turnTo("size");
    await settled();
    assert.equal(await shownCommand(), "prerun size --model gpt3-175b --platform dgx-h100");
  },

  async "a visit to inference leaves the training job as it was"() {
    await open("view=scale&model=mixtral-8x7b&gpus=64&global_batch=64&output_tokens=2");
    const first = await everything();
    await turnTo("inference");
    await settled();
    assert.match(await shownCommand(), /parallel\.tp=2/, "93 GB of weights need two GPUs");
    await unfold("Job details");
    await field("Tensor parallel").fill("4");
    await turnTo("training");
    assert.deepEqual(await everything(), first);
  },

  async "a server that is chosen during a simulation gets its own layout"() {
    await open("view=scale&model=gpt2&global_batch=16");
    await stallAt("Finding a layout");
    await field("Model").selectOption("mt-nlg-530b");
    await page.getByText("Finding a layout").waitFor();
    await field("Server").selectOption("dgx-b200");
    await settled();
    assert.match(await shownCommand(), /mt-nlg-530b.*parallel\.[tp]p=.*dgx-b200/);
    assert.equal(await page.innerText("#problems"), "");
  },

  async "a sparse figure gives the same GPU in both views"() {
    await open("model=gpt2&global_batch=8");
    await unfold("Server details");
    await field("Sparse TFLOPS").fill("400");
    await settled();
    const sized = await shownResult();
    assert.equal(sized.server.dense_flops, 200e12);
    await press("See how it scales →");
    await settled();
    assert.equal(await field("Dense TFLOPS").getAttribute("placeholder"), "200");
    assert.match(await shownCommand(), /platform\.device\.tflops=200 /);
  },

  async "a custom model with no edit is the same model"() {
    await open("model=deepseek-v3&task=inference&output_tokens=2");
    const preset = await shownResult();
    await field("Model").selectOption("Custom model");
    await settled();
    assert.deepEqual(await shownResult(), preset);
    await field("Layers").fill("4");
    await settled();
    // Latent attention caches 512 + 64 numbers of two bytes in each layer.
    assert.equal((await shownResult()).techniques[0].cache_bytes_per_token, 4 * 576 * 2);
  },

  async "typed counts and a ticked box outlast a change of model"() {
    await open("view=scale&model=gpt2&global_batch=16");
    await field("GPU counts").fill("4, 8");
    await field("Grow the batch with the GPUs").check();
    await field("Model").selectOption("llama3-1b");
    await settled();
    assert.equal(await field("GPU counts").inputValue(), "4, 8");
    assert.match(await shownCommand(), /llama3-1b.* --weak .*--gpus 4,8$/);
  },

  async "a recipe holds in the first view, and what was typed for another model is pointed out"() {
    await open("view=scale&model=gpt2&layers=2&global_batch=8&gpus=8&lora_rank=4&tp=2&measured=8:1");
    await field("Model").selectOption("llama3-1b");
    assert.match(await page.innerText("#notice"), /Layers, Tensor parallel, Measured step times$/);
    await turnTo("size");
    await settled();
    assert.match(await shownCommand(), /lora\.rank=4/);
  },

  async "an edited preset has its own title and size"() {
    await open("model=llama3-70b&global_batch=8&seq_len=256&gpus=8");
    await unfold("Model details");
    await field("Layers").fill("2");
    await settled();
    // Two tables of 128256 x 8192, and two layers of 855.7M.
    assert.match(await field("Model").locator("..").innerText(), /llama3-70b \(edited\), 3\.81B parameters/);
    assert.match(await page.innerText("#title"), /llama3-70b \(edited\)/);
    await turnTo("scale");
    await settled();
    assert.match(await page.innerText("#title"), /llama3-70b \(edited\)/);
    await field("Model").selectOption("gpt2");
    await page.getByText("Your changes still apply: Layers").waitFor();
    await press("Undo my changes");
    await settled();
    assert.doesNotMatch(await shownCommand(), /layers|edited/);
  },

  // The test keeps its own record of the choices, so a value that the page kept unasked shows.
  async "a random path ends as a fresh page with the same choices does"() {
    const any = picker(SEED);
    const chosen = /** @type {Record<string, string>} */ ({ format: "2", ...START });
    const states = new Set();
    await open(String(new URLSearchParams(chosen)));
    for (let walk = 0; walk < WALKS; walk++) {
      const path = [];
      while (path.length < STEPS) {
        const id = any(["view", "task", "model", ...Object.keys(MOVES)]);
        const value = any(MOVES[id]);
        if (!(await make([id, value]))) continue;
        path.push(`${id}=${value}`);
        chosen[id] = value;
        if (any([true, false, false])) await ended();
      }
      const walked = await everything();
      await load(String(new URLSearchParams(chosen)));
      assert.deepEqual(walked, await everything(), `seed ${SEED}, after ${path.join(" ")}`);
      states.add(await ended());
    }
    assert.ok(states.has("answered"));
  },

  async "filled in, saved and reloaded, it matches the command line"() {
    await open("model=gpt2");
    await field("Server").selectOption("dgx-a100");
    await unfold("Server details");
    await field("GPU memory").fill("40 GB");
    await field("Dataset tokens").fill("20B");
    await field("Global batch").fill("64");
    await settled();
    assert.equal(await field("Dense TFLOPS").getAttribute("placeholder"), "312");
    const expected = commandLineJson("prerun size --model gpt2 --platform dgx-a100 --gpu-memory 40GB --tokens 20B --global-batch 64");
    assert.deepEqual(await checkedResult(), expected);
    assert.deepEqual(JSON.parse(String(await savedBy("JSON"))), expected);
    const [saved, link, shown] = [await savedBy("Save"), await copiedBy("Copy link"), await everything()];
    await press("Reset");
    assert.equal(await field("Dataset tokens").inputValue(), "");
    const fromWindows = Buffer.from(`\ufeff${String(saved).replaceAll("\n", "\r\n")}`, "utf16le");
    await pick("#picked", [{ name: "saved.json", buffer: fromWindows }]);
    assert.deepEqual(await everything(), shown);
    await open("model=gpt2");
    await open(new URL(link).hash.slice(1));
    assert.deepEqual(await everything(), shown);
  },

  async "forms of format 1 open whole"() {
    await loadForm({ format: 1, view: "size", task: "training", values: { model: "llama3-70b", tokens: "1T" } });
    assert.equal(await shownCommand(), "prerun size --model llama3-70b --tokens 1T --platform dgx-h100");
    const model = { model: "custom", layers: "2", hidden: "256", heads: "4", vocab: "1000" };
    const job = { workload: "custom", serving_workload: "custom", tp: "2", serving_gpus: "2, 4", gpus: "8, 32" };
    await loadForm({ format: 1, view: "scale", task: "inference", values: { ...model, ...job, concurrency: "1", output_tokens: "2" } });
    assert.equal(await field("Tensor parallel").inputValue(), "2");
    const settings = ["parallel.tp=2", "model.layers=2", "model.hidden=256", "model.heads=4", "model.vocab=1000", "requests.concurrency=1", "requests.output_tokens=2"];
    const line = `prerun scale '{"kind":"serving"}' --gpus 2,4 --platform dgx-h100 --quick`;
    assert.deepEqual(await shownResult(), commandLineJson([line, ...settings].join(" --set workload.")));
  },
};
