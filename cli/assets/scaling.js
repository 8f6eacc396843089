// The head of a `scale` result: its key figures, and the band drawn at the window's width.
import { html, svg } from "./dom.js";
import { percent } from "./units.js";

/** @import { Card } from "./sizing.js" */
/** @typedef {{gpus: number, bottleneck: string, efficiency: {low: number, mid: number, high: number}}} Point */
/**
 * @typedef {object} Plot
 * @property {(gpus: number) => number} x
 * @property {(share: number) => number} y
 * @property {number[]} shares where the grid lines are
 * @property {number} right
 * @property {number} bottom
 */

const MARGIN = { left: 44, right: 26, top: 24, bottom: 42 };
const LABEL_WIDTH = 42;

/** @param {string} cause */
function spaced(cause) {
  return cause.replaceAll("_", " ");
}

/**
 * @param {any} result
 * @returns {Card[]}
 */
export function scalingCards({ points, knee, validate }) {
  /** @type {Point} */
  const { gpus, efficiency, bottleneck } = points.at(-1);
  if (points.length < 2) return [];
  const range = `${percent(efficiency.low)} to ${percent(efficiency.high)}`;
  const counts = validate.map((/** @type {Point} */ point) => point.gpus).join(", ");
  return [
    { label: `Efficiency on ${gpus}`, value: percent(efficiency.mid), note: range },
    knee.gpus
      ? { label: "Knee", value: `${knee.gpus} GPUs`, note: `${knee.last_good_gpus} is the last good count` }
      : { label: "Knee", value: "none", note: "in this range" },
    { label: "Bottleneck", value: spaced(bottleneck), note: `on ${gpus} GPUs` },
    { label: "Worth a benchmark", value: counts || "none", note: counts ? "GPUs" : "" },
  ];
}

/**
 * @param {Point[]} curve
 * @param {number} width
 * @param {number} height
 * @returns {Plot}
 */
function plotFor(curve, width, height) {
  const least = Math.min(0.8, ...curve.map(({ efficiency }) => efficiency.low));
  const most = Math.max(...curve.map(({ efficiency }) => efficiency.high));
  const step = [0.05, 0.1, 0.2, 0.5].find((size) => (most - least) / size <= 7) ?? Math.ceil(most / 7);
  const [lowest, highest] = [Math.floor(least / step), Math.ceil(most / step)];
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const span = Math.log(curve[curve.length - 1].gpus / curve[0].gpus);
  return {
    x: (gpus) => MARGIN.left + ((right - MARGIN.left) * Math.log(gpus / curve[0].gpus)) / span,
    y: (share) => bottom - ((bottom - MARGIN.top) * (share / step - lowest)) / (highest - lowest),
    shares: Array.from({ length: highest - lowest + 1 }, (_, i) => (lowest + i) * step),
    right,
    bottom,
  };
}

/**
 * @param {Point[]} curve
 * @param {Plot} plot
 */
function axes(curve, { x, y, shares, right, bottom }) {
  const parts = shares.flatMap((share) => [
    svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(share), y2: y(share) }),
    svg("text", { x: MARGIN.left - 10, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
  ]);
  let free = Infinity;
  for (const { gpus } of [...curve].reverse()) {
    if (x(gpus) > free) continue;
    parts.push(svg("text", { x: x(gpus), y: bottom + 20, "text-anchor": "middle" }, String(gpus)));
    free = x(gpus) - LABEL_WIDTH;
  }
  const middle = (MARGIN.left + right) / 2;
  return [...parts, svg("text", { x: middle, y: bottom + 38, "text-anchor": "middle" }, "GPUs")];
}

/**
 * @param {Point[]} curve
 * @param {Plot} plot
 * @param {number[]} benchmarks
 */
function band(curve, { x, y }, benchmarks) {
  /** @param {"low" | "mid" | "high"} end */
  const edge = (end) => curve.map(({ gpus, efficiency }) => `${x(gpus)},${y(efficiency[end])}`);
  const dots = curve.map(({ gpus, efficiency: { low, mid, high }, bottleneck }) => {
    const range = `${percent(mid)} (${percent(low)} to ${percent(high)})`;
    const hint = svg("title", {}, `${gpus} GPUs: ${range}, bottleneck ${spaced(bottleneck)}`);
    const look = benchmarks.includes(gpus) ? { class: "benchmark", r: 7 } : { class: "dot", r: 4 };
    return svg("circle", { ...look, cx: x(gpus), cy: y(mid) }, hint);
  });
  return [
    svg("polygon", { class: "range", points: [...edge("high"), ...edge("low").reverse()].join(" ") }),
    svg("polyline", { class: "estimate", points: edge("mid").join(" ") }),
    ...dots,
  ];
}

/**
 * @param {{gpus: number | null, cause: string}} knee
 * @param {Plot} plot
 */
function kneeMark({ gpus, cause }, { x, right, bottom }) {
  if (!gpus) return [];
  const anchor = x(gpus) > (MARGIN.left + right) / 2 ? "end" : "start";
  return [
    svg("line", { class: "knee", x1: x(gpus), x2: x(gpus), y1: MARGIN.top - 6, y2: bottom }),
    svg("text", { class: "knee", x: x(gpus), y: 12, "text-anchor": anchor }, `knee: ${spaced(cause)}`),
  ];
}

/**
 * @param {any} result
 * @param {number} width in pixels
 */
export function scalingChart({ points, doublings = [], knee, validate }, width) {
  /** @type {Point[]} */
  const curve = [...points, ...doublings].sort((a, b) => a.gpus - b.gpus);
  if (curve.length < 2) return [];
  const height = Math.min(340, Math.max(240, width / 2));
  const plot = plotFor(curve, width, height);
  const title = "Efficiency: throughput a GPU, against the first count";
  const benchmarks = validate.map((/** @type {Point} */ point) => point.gpus);
  const keys = [["estimate", "estimate"], ["range", "90% band"], ["benchmark", "worth a benchmark"]];
  return [
    html("div", { class: "panel-head" }, html("h2", {}, title)),
    svg(
      "svg",
      { class: "band", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
      ...axes(curve, plot),
      ...kneeMark(knee, plot),
      ...band(curve, plot, benchmarks),
    ),
    html("p", { class: "legend" }, ...keys.map(([key, name]) => html("span", { class: key }, name))),
  ];
}
