// The head of a `compare` result: a card for each machine, side by side.
import { html } from "./dom.js";
import { count, dollars, duration, plural, power } from "./units.js";

/** @import { Answer } from "./client.js" */
/** @typedef {{label: string, of: (machine: any) => number | null | undefined, text: (value: number) => string}} Figure */

/**
 * What the machines are ranked by, as bars.
 * @param {any} result
 * @returns {Figure[]}
 */
function rankings({ cases, cost_basis }) {
  const [verb, owns] = cost_basis === "rent" ? ["rent", false] : ["own", true];
  if (!cases[0].useful_tokens_per_s)
    return [
      { label: "Step time", of: (c) => c.step_time_s, text: duration },
      { label: `1000 steps, to ${verb}`, of: (c) => 1e3 * (owns ? c.tco_usd_per_step : c.usd_per_step), text: dollars },
    ];
  return [
    { label: "Tokens/s", of: (c) => c.useful_tokens_per_s, text: count },
    { label: `1M tokens, to ${verb}`, of: (c) => (owns ? c.tco_usd_per_million_tokens : 1e6 * c.usd_per_token), text: dollars },
  ];
}

/**
 * @param {number | null | undefined} value
 * @param {(value: number) => string} text
 */
function known(value, text) {
  return value ? text(value) : "unknown";
}

/**
 * @param {Figure} figure
 * @param {any} machine
 * @param {any[]} all
 */
function rankingOf({ label, of, text }, machine, all) {
  const bar = html("span", { class: "bar" });
  bar.style.setProperty("--share", String((of(machine) || 0) / Math.max(...all.map((other) => of(other) || 0))));
  return html("p", { class: "ranking" }, html("span", {}, label), html("strong", {}, known(of(machine), text)), bar);
}

/**
 * @param {any} machine
 * @param {string | undefined} placement that the user chose
 */
function placementOf({ scattered }, placement) {
  if (!scattered?.over_packed) return placement ?? "packed";
  const excess = 100 * (scattered.over_packed - 1);
  if (Math.abs(excess) < 0.5) return "packed; scattered is as fast";
  return `packed; scattered takes ${Math.abs(excess).toFixed(Math.abs(excess) < 10 ? 1 : 0)}% ${excess > 0 ? "longer" : "less time"}`;
}

/**
 * @param {any} machine
 * @param {Answer} answer
 * @param {string | undefined} placement
 */
function cardOf(machine, { result, form }, placement) {
  const used = machine.gpus * machine.fleets;
  const facts = [
    ["GPUs", machine.installed_gpus > used ? `${used} of ${machine.installed_gpus} installed` : String(used)],
    ["Best layout", machine.layout_name ?? "as recorded"],
    ["Capital", known(machine.capex_usd, dollars)],
    ["An hour", `${known(machine.tco_usd_per_hour, dollars)} to own, ${known(machine.usd_per_hour, dollars)} to rent`],
    ["Power", `${known(machine.power_w?.facility, power)}, in ${plural(machine.racks, "rack")}`],
    ["Network", form.machines[machine.name]],
    ["Placement", placementOf(machine, placement)],
  ];
  const marks = [
    machine.best_value && "best value",
    !machine.best_value && machine.tied_in_cost && "ties in cost",
    machine.fastest && "fastest",
    machine.overloaded && "overloaded",
    machine.meets_targets === false && "misses the targets",
  ];
  return html(
    "li",
    { class: machine.best_value ? "leading" : "" },
    html("h3", {}, machine.name),
    html("p", { class: "marks" }, ...marks.filter(Boolean).map((mark) => html("span", { class: "badge" }, mark))),
    ...rankings(result).map((figure) => rankingOf(figure, machine, result.cases)),
    html("dl", {}, ...facts.flatMap(([label, text]) => [html("dt", {}, label), html("dd", {}, text)])),
  );
}

/**
 * @param {Answer} answer
 * @param {string | undefined} placement
 */
export function comparingChart(answer, placement) {
  const { cases, replanned } = answer.result;
  const title = replanned ? "Each machine, at its best layout" : "Each machine";
  const cards = cases.map((/** @type {any} */ machine) => cardOf(machine, answer, placement));
  return [html("div", { class: "panel-head" }, html("h2", {}, title)), html("ul", { class: "machines" }, ...cards)];
}
