// Every kind of report on a phone, in Chromium and in Firefox; in Chromium also wide and as printed.
// Firefox is dear to start, so it then tries the form's downloads too.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { startPage } from "./browsers.js";
import { checkDownloads } from "./form/downloads.js";

const PHONE_PX = 400;
const DESKTOP_PX = 1200;
const A4_TEXT_PX = 672; // 210 mm less the page's margins
const WINDOW_HEIGHT_PX = 300; // what is below is laid out, but not painted
const SMALLEST_TEXT_PX = { screen: 12, print: 10 };

const folder = mkdtempSync(join(tmpdir(), "prerun-reports-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

const H100 = "--platform dgx-h100";
const FLEET = `llama3-70b-serving ${H100} --gpus 4 --set workload.requests.count=64`;
const TARGETS = "--ttft 5s --itl 50ms";
const LOG = "examples/all-reduce-16-gpus.log";
const SMALL_JOB = `qwen3-4b ${H100} --set workload.global_batch=16 --set workload.model.layers=4`;

/** Each command, with the fewest charts that its page has. @type {[string, number][]} */
const reports = [
  [`run gpt3-175b ${H100} --gpus 128 --set workload.global_batch=32`, 4],
  [`run ${SMALL_JOB} --gpus 16 --set scenario.incast.senders=4`, 5],
  [`run ${FLEET} --set workload.targets.itl=50ms`, 2],
  ["run examples/resnet50.json --platform dgx-a100 --gpus 16", 3],
  [`replay examples/ddp-trace ${H100} --gpus 16`, 3],
  [`scale examples/small-fsdp.json ${H100} --gpus 8,32 --weak --quick --measured examples/measured-steps.csv`, 2],
  [`scale ${FLEET} --load 8,32 --quick ${TARGETS}`, 4],
  [`compare ${SMALL_JOB} --platform dgx-b200 --gpus 16 --no-band --vary platform.topology=rail-optimized,rail-only`, 2],
  [`stress ${SMALL_JOB} --gpus 16`, 2],
  [`plan ${SMALL_JOB} --gpus 4 --top 3 --simulations 4`, 1],
  [`size --model llama3-8b ${H100} --tokens 300B --global-batch 256`, 1],
  [`size --model llama3-70b ${H100} --inference --concurrency 4 ${TARGETS}`, 1],
  ["advise examples/advise/sharded-over-tcp.json --platform ethernet-100g --gpus 16", 2],
  [`calibrate ${LOG} ${H100} --out OUT/cluster.json`, 0],
  [`collective all-reduce ${H100} --measured ${LOG}`, 2],
  ["platform dgx-h100 --gpus 4096", 1],
  [`export examples/ddp-trace --platform dgx-a100 --gpus 2 --out OUT/chakra`, 0],
];

/**
 * Runs in the page.
 * @param {number} smallestTextPx
 * @param {boolean} mayScroll
 */
function inspect(smallestTextPx, mayScroll) {
  const { clientWidth, scrollWidth } = document.documentElement;
  const faults = scrollWidth > clientWidth ? [`the page is ${scrollWidth} px wide`] : [];
  const boxOf = (/** @type {Element} */ element) => element.getBoundingClientRect();
  const isShown = (/** @type {Element} */ element) => boxOf(element).width > 0;
  /** @type {(a: DOMRect, b: DOMRect) => boolean} */
  const liesIn = (a, b) => a.left > b.left - 1 && a.right < b.right + 1 && a.top > b.top - 1 && a.bottom < b.bottom + 1;
  /** Lines of text stand a little closer than their boxes are high. @type {(a: DOMRect, b: DOMRect) => boolean} */
  const overlap = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 5 && b.top < a.bottom - 5;

  /** Firefox's own box of a stroked shape has room for the sharpest corner. @param {Element} element */
  function outlineOf(element) {
    const shape = /** @type {SVGGraphicsElement} */ (element);
    const { x, y, width, height } = shape.getBBox();
    const toWindow = shape.getScreenCTM() ?? undefined;
    const [from, to] = [new DOMPoint(x, y), new DOMPoint(x + width, y + height)].map((at) => at.matrixTransform(toWindow));
    return new DOMRect(from.x, from.y, to.x - from.x, to.y - from.y);
  }

  /** @param {HTMLElement} figure */
  function inspectFigure(figure) {
    const fault = (/** @type {string} */ what) => faults.push(`${figure.firstChild?.textContent}: ${what}`);
    const [svg, ...others] = [...figure.querySelectorAll("svg")].filter(isShown);
    if (!svg || others.length > 0) return fault("is not shown just once");
    const frame = boxOf(svg);
    if (frame.left < 0 || frame.right > clientWidth) fault("leaves the window");
    const textPx = (parseFloat(getComputedStyle(svg).fontSize) * frame.width) / svg.viewBox.baseVal.width;
    if (textPx < smallestTextPx) fault(`has text of ${textPx} px`);
    for (const shape of svg.querySelectorAll(":scope > :is(path, rect)"))
      if (!liesIn(outlineOf(shape), frame)) fault(`cuts off ${shape.outerHTML.slice(0, 60)}`);
    const texts = [...svg.querySelectorAll("text")].filter(isShown).map((text) => ({ text, box: boxOf(text) }));
    for (const [i, { text, box }] of texts.entries()) {
      if (!liesIn(box, frame)) fault(`cuts off "${text.textContent}"`);
      const under = texts.slice(0, i).find((other) => overlap(box, other.box));
      if (under) fault(`writes "${text.textContent}" over "${under.text.textContent}"`);
    }
  }

  /** @param {HTMLTableElement} table */
  function inspectTable(table) {
    const fault = (/** @type {string} */ what) => faults.push(`table "${table.rows[0].innerText}": ${what}`);
    const holder = /** @type {HTMLElement} */ (table.parentElement);
    if (/[{[]"/.test(table.innerText)) fault("has raw JSON");
    for (const spark of table.querySelectorAll("svg"))
      if (!liesIn(boxOf(spark), boxOf(holder))) fault("cuts off a small chart");
    if (holder.scrollWidth <= holder.clientWidth + 1) return false;
    if (!mayScroll) fault("is cut off");
    holder.scrollLeft = holder.scrollWidth;
    for (const row of table.rows) {
      const [first, last] = [row.cells[0], row.cells[row.cells.length - 1]].map(boxOf);
      if (!liesIn(first, boxOf(holder))) fault("loses its first column");
      if (!liesIn(last, boxOf(holder)) || overlap(first, last)) fault("hides its last column");
    }
    return true;
  }

  const figures = [...document.querySelectorAll("figure")];
  figures.forEach(inspectFigure);
  const scrolled = [...document.querySelectorAll("table")].filter(inspectTable).length;
  return { faults: [...new Set(faults)], charts: figures.length, scrolled };
}

/** @param {number} index */
function pathOf(index) {
  return join(folder, `${index}.html`);
}

/**
 * Each page is loaded once, and then resized.
 * @param {import("puppeteer-core").Page} page
 * @param {string} browser
 * @param {[width: number, medium: "screen" | "print"][]} forms
 */
async function checkAll(page, browser, forms) {
  let scrolledTables = 0;
  for (const [index, [command, fewestCharts]] of reports.entries()) {
    await page.goto(pathToFileURL(pathOf(index)).href);
    for (const [width, medium] of forms) {
      if (page.viewport()?.width !== width) await page.setViewport({ width, height: WINDOW_HEIGHT_PX });
      if (forms.length > 1) await page.emulateMediaType(medium);
      const { faults, charts, scrolled } = await page.evaluate(inspect, SMALLEST_TEXT_PX[medium], width === PHONE_PX);
      if (charts < fewestCharts) faults.push(`it has only ${charts} charts`);
      for (const fault of faults) console.log(`prerun ${command}\n  ${browser}, ${width} px ${medium}: ${fault}`);
      if (faults.length > 0) process.exitCode = 1;
      scrolledTables += scrolled;
    }
  }
  assert.ok(scrolledTables > 0, "no table was wide enough to test its first column");
}

function writeReports() {
  const words = (/** @type {string} */ line) => line.split(" ").map((word) => word.replace(/^OUT/, folder));
  const program = resolve(process.env.PRERUN ?? "build/prerun");
  for (const [index, [command]] of reports.entries())
    execFileSync(program, [...words(command), "--html", pathOf(index)], { stdio: ["ignore", "ignore", "inherit"] });
}

const chromium = await startPage("chromium");
writeReports();
await checkAll(chromium.page, "Chromium", [[PHONE_PX, "screen"], [DESKTOP_PX, "screen"], [A4_TEXT_PX, "print"]]);
await chromium.stop();

const firefox = await startPage("firefox");
await checkAll(firefox.page, "Firefox", [[PHONE_PX, "screen"]]);
try {
  await checkDownloads(firefox);
} finally {
  await firefox.stop();
}
