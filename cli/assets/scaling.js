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

const MARGIN = { left: 44, right: 26, top: 52, bottom: 42 };
const LABEL_WIDTH = 42;
const LABEL_HEIGHT = 15;

/** @param {string} cause */
function spaced(cause) {
  return cause.replaceAll("_", " ");
}

/**
 * @param {string} label
 * @param {number | null} gpus
 * @returns {Card}
 */
function kneeCard(label, gpus) {
  return { label, value: gpus ? `${gpus} GPUs` : "no knee", note: gpus ? "is the knee" : "in this range" };
}

/**
 * @param {any} result
 * @returns {Card[]}
 */
export function scalingCards({ points, knee, validate, metrics }) {
  /** @type {Point} */
  const { gpus, efficiency, bottleneck } = points.at(-1);
  if (points.length < 2) return [];
  const range = `${percent(efficiency.low)} to ${percent(efficiency.high)}`;
  const counts = validate.map((/** @type {Point} */ point) => point.gpus).join(", ");
  const ends = [kneeCard("On a quiet network", knee.quiet_gpus), kneeCard("On a noisy network", knee.noisy_gpus)];
  return [
    knee.gpus
      ? { label: "Knee", value: `${knee.gpus} GPUs`, note: `${knee.last_good_gpus} is the last good count` }
      : { label: "Knee", value: "none", note: "in this range" },
    ...(metrics.includes("step_time_s") ? ends : []),
    { label: `Efficiency on ${gpus}`, value: percent(efficiency.mid), note: range },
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
 * @param {number[]} measured
 */
function band(curve, { x, y }, benchmarks, measured) {
  /** @param {"low" | "mid" | "high"} end */
  const edge = (end) => curve.map(({ gpus, efficiency }) => `${x(gpus)},${y(efficiency[end])}`);
  const dots = curve.map(({ gpus, efficiency: { low, mid, high }, bottleneck }) => {
    const range = `${percent(mid)} (${percent(low)} to ${percent(high)})`;
    const hint = svg("title", {}, `${gpus} GPUs: ${range}, bottleneck ${spaced(bottleneck)}`);
    const look = measured.includes(gpus) ? "measured" : benchmarks.includes(gpus) ? "benchmark" : "dot";
    return svg("circle", { class: look, r: look === "dot" ? 4 : 7, cx: x(gpus), cy: y(mid) }, hint);
  });
  return [
    svg("polygon", { class: "range", points: [...edge("high"), ...edge("low").reverse()].join(" ") }),
    svg("polyline", { class: "estimate", points: edge("mid").join(" ") }),
    ...dots,
  ];
}

/**
 * Knees that fall on one count share a line. Each label has a row of its own above the plot.
 * @param {any} knee
 * @param {Plot} plot
 */
function kneeMarks(knee, { x, right, bottom }) {
  const differ = knee.quiet_gpus !== knee.gpus || knee.noisy_gpus !== knee.gpus;
  const ends = [["likeliest", knee.gpus], ["noisy", knee.noisy_gpus], ["quiet", knee.quiet_gpus]];
  const counts = [...new Set(ends.map(([, gpus]) => gpus))].filter(Boolean);
  return counts.flatMap((gpus, row) => {
    const names = ends.filter((end) => end[1] === gpus).map(([name]) => name);
    const look = gpus === knee.gpus ? "knee" : `knee ${names[0]}`;
    const toLeft = x(gpus) > (MARGIN.left + right) / 2;
    const y = MARGIN.top - 10 - LABEL_HEIGHT * row;
    return [
      svg("line", { class: look, x1: x(gpus), x2: x(gpus), y1: y - 9, y2: bottom }),
      svg(
        "text",
        { class: look, x: x(gpus) + (toLeft ? -5 : 5), y, "text-anchor": toLeft ? "end" : "start" },
        differ ? `${names.join(" and ")} knee` : `knee: ${spaced(knee.cause)}`,
      ),
    ];
  });
}

/**
 * @param {any} result
 * @param {number} width in pixels
 */
export function scalingChart({ points, doublings = [], knee, validate, measured }, width) {
  /** @type {Point[]} */
  const curve = [...points, ...doublings].sort((a, b) => a.gpus - b.gpus);
  if (curve.length < 2) return [];
  const height = Math.min(360, Math.max(270, width / 2));
  const plot = plotFor(curve, width, height);
  const title = "Efficiency: throughput a GPU, against the first count";
  const benchmarks = validate.map((/** @type {Point} */ point) => point.gpus);
  const keys = [["estimate", "estimate"], ["range", "90% band"], ["benchmark", "worth a benchmark"]];
  const pinned = measured.map((/** @type {Point} */ point) => point.gpus);
  if (pinned.length > 0) keys.push(["measured", "measured"]);
  return [
    html("div", { class: "panel-head" }, html("h2", {}, title)),
    svg(
      "svg",
      { class: "band", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
      ...axes(curve, plot),
      ...kneeMarks(knee, plot),
      ...band(curve, plot, benchmarks, pinned),
    ),
    html("p", { class: "legend" }, ...keys.map(([key, name]) => html("span", { class: key }, name))),
  ];
}
