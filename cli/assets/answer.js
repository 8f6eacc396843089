// Shows an answer: the head that is drawn here, over the report that the server wrote.
import { byId, html } from "./dom.js";
import { scalingCards, scalingChart } from "./scaling.js";
import { sizingCards, sizingChart } from "./sizing.js";

/** @typedef {{command: string, page: string, result: any}} Answer */

const NARROWEST_CHART = 240;

/** The server escapes all text in its page. @param {string} page */
function reportOf(page) {
  const template = html("template");
  template.innerHTML = page.slice(page.indexOf("<main>") + "<main>".length, page.lastIndexOf("</main>"));
  return template.content;
}

/**
 * @param {Element | null} part
 * @param {string} id
 */
function moveText(part, id) {
  byId(id).replaceChildren(...(part?.childNodes ?? []));
  part?.remove();
}

/** @param {Answer} answer */
function showReport({ page, result }) {
  const report = reportOf(page);
  moveText(report.querySelector("h1"), "title");
  moveText(report.querySelector(".finding"), "finding");
  byId("warnings").replaceChildren(...report.querySelectorAll(".warnings"));
  report.querySelector("footer")?.remove();
  // The first figure says what the chart above the report says.
  if (result.points?.length !== 1) report.querySelector("figure")?.remove();
  for (const wide of report.querySelectorAll(".scroll, figure")) wide.setAttribute("tabindex", "0");
  byId("report").replaceChildren(report);
}

/** Does nothing for a `size` result, whose bars follow the window unaided. @param {Answer} answer */
export function fitChart({ result }) {
  if (!result.points) return;
  const panel = byId("chart");
  const padding = parseFloat(getComputedStyle(panel).paddingLeft);
  const width = Math.max(NARROWEST_CHART, byId("answer").clientWidth - 2 * padding);
  panel.replaceChildren(...scalingChart(result, width));
}

/**
 * @param {Answer} answer
 * @param {(row: any) => void} onScale
 */
export function showAnswer(answer, onScale) {
  const { result } = answer;
  const cards = (result.points ? scalingCards(result) : sizingCards(result)).map(
    ({ label, value, note }) =>
      html("p", {}, html("span", {}, label), html("strong", {}, value), html("span", {}, note)),
  );
  byId("answer").hidden = false;
  byId("cards").replaceChildren(...cards);
  const words = answer.command.split(" ").flatMap((word) => [" ", html("span", {}, word)]);
  byId("command").replaceChildren(...words.slice(1));
  showReport(answer);
  if (result.points) fitChart(answer);
  else byId("chart").replaceChildren(...sizingChart(result, onScale));
}
