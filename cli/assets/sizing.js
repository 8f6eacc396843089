// The head of a `size` result: its key figures, and the techniques side by side.
import { button, html } from "./dom.js";
import { bytes, count, dollars, duration, energy, percent, plural } from "./units.js";

/** @typedef {{label: string, value: string, note: string}} Card */
/** @typedef {{label: string, path: string, text: (value: number, row: any) => string}} Measure */

/** @type {Measure} */
const fleet = {
  label: "Servers",
  path: "gpus",
  text: (gpus, row) => `${plural(row.servers, "server")}, ${plural(gpus, "GPU")}`,
};

/** @type {Record<string, Measure[]>} */
const measures = {
  training: [
    fleet,
    { label: "Time", path: "time_to_train_s", text: duration },
    { label: "Cost", path: "cost_usd", text: dollars },
    { label: "Energy", path: "energy_j", text: energy },
    { label: "Memory", path: "peak_bytes", text: (peak) => `${bytes(peak)} a GPU` },
  ],
  inference: [
    fleet,
    { label: "Tokens/s", path: "output_tokens_per_s", text: count },
    { label: "TTFT", path: "latency.ttft_s", text: duration },
    { label: "ITL", path: "latency.itl_s", text: duration },
    { label: "Weights", path: "weights_bytes", text: bytes },
  ],
};

/** The user's choice outlasts the result that it was made on. */
let chosenMeasure = fleet.label;

/**
 * @param {any} json
 * @param {string} path dotted
 */
function at(json, path) {
  return path.split(".").reduce((object, key) => object?.[key], json);
}

/** @param {any} result */
function isTraining(result) {
  return result.kind === "training";
}

/** As in the report: at the percentile that the targets are judged on, or else the median. @param {any} row */
function latencyOf(row) {
  return row.judged ?? { ttft_s: row.ttft_s?.p50, itl_s: row.itl_s?.p50 };
}

/** The row that the finding speaks of; undefined when nothing fits. @param {any} result */
function leadingRow(result) {
  /** @type {any[]} */
  const fitting = result.techniques.filter((/** @type {any} */ row) => row.gpus);
  if (!isTraining(result)) return fitting[0];
  if (result.deadline) return result.deadline.gpus ? result.deadline : undefined;
  return fitting.filter((row) => row.is_mix).at(-1);
}

/**
 * @param {any} result
 * @returns {Card[]}
 */
export function sizingCards(result) {
  const row = leadingRow(result);
  if (!row) return [];
  const servers = { label: "Servers", value: count(row.servers), note: plural(row.gpus, "GPU") };
  const memory = {
    label: "Memory a GPU",
    value: bytes(row.peak_bytes),
    note: `of ${bytes(result.server.memory_bytes)}`,
  };
  if (isTraining(result) && !row.time_to_train_s)
    return [servers, { label: "Time to train", value: "not timed", note: "too long to simulate" }, memory];
  if (isTraining(result)) {
    const time = duration(row.time_to_train_s);
    return [
      servers,
      { label: "Time to train", value: time, note: `at ${percent(row.mfu)} MFU` },
      { label: "Cost", value: dollars(row.cost_usd), note: `and ${energy(row.energy_j)}` },
      memory,
    ];
  }
  const price = `for ${dollars(row.usd_per_hour)} an hour`;
  const speed = { label: "Output tokens/s", value: count(row.output_tokens_per_s), note: price };
  const { ttft_s, itl_s } = latencyOf(row);
  const label = `First token, ${row.judged ? `p${Number((100 * result.targets.share).toPrecision(4))}` : "median"}`;
  return [servers, speed, { label, value: duration(ttft_s), note: itl_s ? `then ${duration(itl_s)} a token` : "" }, memory];
}

/**
 * @param {any} row
 * @param {Measure} measure
 * @param {number} longest
 */
function barFor(row, measure, longest) {
  const name = html("span", { class: "name", title: row.meaning ?? "" }, row.name ?? "for the deadline");
  if (!row.gpus) return html("li", { class: "unfit" }, name, html("span", {}, row.reason));
  const value = at(row, measure.path);
  if (typeof value !== "number") return html("li", {}, name, "-");
  const bar = html("span", { class: "bar" });
  bar.style.setProperty("--share", String(value / longest));
  const text = html("span", { class: "value" }, measure.text(value, row));
  return html("li", {}, name, html("span", { class: "track", title: row.layout }, bar, text));
}

/**
 * @param {any} result
 * @param {Measure} measure
 */
function bars(result, measure) {
  /** @type {any[]} */
  const rows = [...result.techniques, ...(result.deadline ? [result.deadline] : [])];
  const longest = Math.max(...rows.map((row) => (row.gpus && at(row, measure.path)) || 0));
  return rows.map((row) => {
    const item = barFor(row, measure, longest);
    item.classList.toggle("leading", row === leadingRow(result));
    return item;
  });
}

/**
 * @param {Measure[]} offered
 * @param {Measure} first
 * @param {(measure: Measure) => void} draw
 */
function measureSwitch(offered, first, draw) {
  const choices = offered.map((measure) => {
    const radio = html("input", { type: "radio", name: "measure" });
    radio.checked = measure === first;
    radio.addEventListener("change", () => {
      chosenMeasure = measure.label;
      draw(measure);
    });
    return html("label", {}, radio, html("span", {}, measure.label));
  });
  return html("div", { class: "segments", role: "radiogroup", "aria-label": "Chart" }, ...choices);
}

/**
 * @param {import("./client.js").Answer} answer
 * @param {() => void} onScale
 */
export function sizingChart({ result: given, form }, onScale) {
  const techniques = given.techniques.map((/** @type {any} */ row) => ({ ...row, reason: form.reasons[row.name], latency: latencyOf(row) }));
  const result = { ...given, techniques };
  const offered = measures[isTraining(result) ? "training" : "inference"];
  const first = offered.find(({ label }) => label === chosenMeasure) ?? fleet;
  const list = html("ul", { class: "bars" }, ...bars(result, first));
  const chooser = measureSwitch(offered, first, (measure) => {
    list.replaceChildren(...bars(result, measure));
  });
  const title = `Each ${isTraining(result) ? "technique" : "precision"}, on its fewest servers`;
  const head = html("div", { class: "panel-head" }, html("h2", {}, title), chooser);
  const row = leadingRow(result);
  if (!row) return [head, list];
  const layout = html("span", {}, "Highlighted: ", html("strong", {}, row.layout));
  const next = button("See how it scales →", onScale);
  return [head, list, html("div", { class: "panel-foot" }, layout, next)];
}
