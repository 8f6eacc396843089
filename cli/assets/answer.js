// Shows an answer: the head that is drawn here, over the report that the server wrote.
import { comparingChart } from "./comparing.js";
import { byId, html } from "./dom.js";
import { showDownloads } from "./downloads.js";
import { scalingCards, scalingChart } from "./scaling.js";
import { sizingCards, sizingChart } from "./sizing.js";

/** @import { Answer } from "./client.js" */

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
function showReport({ shown_page, result }) {
  const report = reportOf(shown_page);
  moveText(report.querySelector("h1"), "title");
  moveText(report.querySelector(".finding"), "finding");
  byId("warnings").replaceChildren(...report.querySelectorAll(".warnings"));
  report.querySelector("footer")?.remove();
  // The first figure says what the chart above the report says.
  if (!result.cases && result.points?.length !== 1) report.querySelector("figure")?.remove();
  for (const wide of report.querySelectorAll(".scroll, figure")) wide.setAttribute("tabindex", "0");
  byId("report").replaceChildren(report);
}

/** Only the band needs it: the other charts follow the window unaided. @param {Answer} answer */
export function fitChart({ result }) {
  if (!result.points) return;
  const panel = byId("chart");
  const padding = parseFloat(getComputedStyle(panel).paddingLeft);
  const width = Math.max(NARROWEST_CHART, byId("answer").clientWidth - 2 * padding);
  panel.replaceChildren(...scalingChart(result, width));
}

/**
 * @param {Answer} answer
 * @param {string | undefined} placement that the user chose for a comparison
 * @param {() => void} onScale
 */
export function showAnswer(answer, placement, onScale) {
  const { result } = answer;
  const cards = (result.points ? scalingCards(result) : result.cases ? [] : sizingCards(result)).map(
    ({ label, value, note }) =>
      html("p", {}, html("span", {}, label), html("strong", {}, value), html("span", {}, note)),
  );
  byId("answer").hidden = false;
  byId("cards").replaceChildren(...cards);
  byId("buyer").hidden = !result.cases;
  byId("with-files").hidden = Object.values(answer.form.files).every(({ unused }) => unused);
  const words = answer.command.split(" ").flatMap((word) => [" ", html("span", {}, word)]);
  byId("command").replaceChildren(...words.slice(1));
  showReport(answer);
  showDownloads(answer);
  if (result.points) fitChart(answer);
  else byId("chart").replaceChildren(...(result.cases ? comparingChart(answer, placement) : sizingChart(answer, onScale)));
}
