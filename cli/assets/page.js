// Joins the form, the server and the answer, and runs the page's buttons.
import { fitChart, showAnswer } from "./answer.js";
import { Client } from "./client.js";
import * as configurations from "./configuration.js";
import { button, byId, download, html, sentence } from "./dom.js";
import { Form } from "./form.js";
import { leadingRow } from "./sizing.js";

/** @import { Answer } from "./answer.js" */
/** @import { Catalog, Configuration, Field } from "./configuration.js" */
/** @import { Complaint } from "./form.js" */

const TYPING_PAUSE_MS = 300;
const CHOOSING_PAUSE_MS = 60;
const NOTICE_MS = 2500;

/** @type {Catalog} */
const catalog = await (await fetch("catalog")).json();
const client = new Client();
const form = new Form(byId("form"), catalog, changeField);
const output = byId("output");
const radios = [...document.querySelectorAll("input")].filter(({ type }) => type === "radio");
let configuration = configurations.initialConfiguration();
/** @type {Answer | undefined} */
let answer;
let noticeTimer = 0;

/**
 * @param {string} text
 * @param {number} lastingMs
 */
function notify(text, lastingMs = NOTICE_MS) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = window.setTimeout(() => byId("notice").replaceChildren(), lastingMs);
}

/**
 * An answer that no longer matches the form is dimmed, and cannot be copied or saved.
 * @param {"working" | "failed" | "answered"} state
 * @param {string} summary for narrow windows, where the result may be out of sight
 */
function setState(state, summary) {
  document.body.dataset.state = state;
  output.setAttribute("aria-busy", String(state === "working"));
  byId("answer").inert = state !== "answered";
  byId("peek").textContent = summary;
  byId("spoken").textContent = state === "answered" ? summary : "";
}

/** @param {Complaint} complaint */
function problemFor({ field, message }) {
  if (!field) return html("p", {}, sentence(message));
  const { label } = configurations.fieldNamed(catalog, field);
  return html("p", {}, button(label, () => byId(`field-${field}`).focus()), " ", sentence(message));
}

/** @param {any} row of the `size` result on show */
function scaleRow(row) {
  visit(configurations.scalingFrom(catalog, configuration, answer?.result, row));
  output.focus();
}

/** @param {import("./client.js").Reply} reply */
function showReply(reply) {
  const complaints = "errors" in reply ? reply.errors : [];
  form.showErrors(complaints);
  byId("problems").replaceChildren(...complaints.map(problemFor));
  if ("errors" in reply) {
    if (reply.passing) byId("problems").append(button("Try again", () => update()));
    setState("failed", sentence(complaints[0].message));
  } else {
    answer = reply;
    showAnswer(answer, scaleRow);
    setState("answered", byId("finding").textContent ?? "");
  }
}

function showConfiguration() {
  for (const radio of radios)
    radio.checked = radio.value === configuration[radio.name === "view" ? "view" : "task"];
  form.show(configuration);
  history.replaceState(null, "", configurations.toFragment(configuration));
  setState("working", "Simulating…");
}

async function update(pauseMs = 0) {
  showConfiguration();
  const reply = await client.ask(configuration, pauseMs);
  if (reply) showReply(reply);
}

/** A job that has no layout yet starts from the one that `size` finds for it. */
async function updateWithLayout() {
  if (configurations.lacksLayout(catalog, configuration)) {
    showConfiguration();
    const reply = await client.ask({ ...configuration, view: "size" }, CHOOSING_PAUSE_MS);
    if (!reply) return;
    const result = "result" in reply && reply.result;
    const row = result && leadingRow(result);
    if (row) configuration = configurations.scalingFrom(catalog, configuration, result, row);
  }
  await update(CHOOSING_PAUSE_MS);
}

/**
 * @param {Field} field
 * @param {string} value
 */
function changeField(field, value) {
  configurations.change(catalog, configuration, field, value);
  if (value === configurations.CUSTOM) form.openDetails(field);
  if (["models", "workloads"].includes(field.presets ?? "")) updateWithLayout();
  else update(field.options.length > 0 ? CHOOSING_PAUSE_MS : TYPING_PAUSE_MS);
}

/**
 * Replaces the whole configuration, so that Back undoes it.
 * @param {Configuration} next
 * @param {() => void} refresh
 */
function visit(next, refresh = update) {
  configuration = next;
  history.pushState(null, "", configurations.toFragment(next));
  refresh();
}

/**
 * @param {string} what
 * @param {unknown} error
 */
function notifyUnreadable(what, error) {
  const reason = error instanceof SyntaxError ? "it is not JSON" : /** @type {Error} */ (error).message;
  notify(`${what} cannot be loaded: ${reason}.`, 4 * NOTICE_MS);
}

function followLink() {
  try {
    configuration = configurations.fromFragment(catalog, location.hash);
  } catch (error) {
    notifyUnreadable("The link", error);
  }
  update();
}

/** @param {HTMLInputElement} chooser */
async function loadFile(chooser) {
  const file = chooser.files?.[0];
  if (!file) return;
  try {
    visit(await configurations.fromFile(catalog, file));
    notify(`Loaded ${file.name}`);
  } catch (error) {
    notifyUnreadable(file.name, error);
  }
  chooser.value = "";
}

/**
 * @param {string} what
 * @param {string} text
 */
async function copy(what, text) {
  try {
    await navigator.clipboard.writeText(text);
    notify(`${what} copied`);
  } catch {
    prompt(`${what} to copy:`, text);
  }
}

/** @type {Record<string, () => void>} */
const actions = {
  save: () => download("prerun-form.json", "application/json", configurations.toFileText(configuration)),
  load: () => byId("file").click(),
  share: () => copy("Link", location.href),
  reset: () => visit({ ...configurations.initialConfiguration(), view: configuration.view }),
  copy: () => copy("Command", answer?.command ?? ""),
  "save-json": () => download("prerun-result.json", "application/json", JSON.stringify(answer?.result, null, 2)),
  "save-report": () => download("prerun-report.html", "text/html", answer?.page ?? ""),
  skip: () => output.focus(),
  peek: () => output.scrollIntoView(),
};

for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
for (const radio of radios)
  radio.addEventListener("change", () => {
    visit({ ...configuration, [radio.name]: radio.value }, updateWithLayout);
  });
byId("file").addEventListener("change", ({ target }) => loadFile(/** @type {HTMLInputElement} */ (target)));
byId("form").addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("popstate", followLink);
window.addEventListener("resize", () => answer && fitChart(answer));
new IntersectionObserver(([{ isIntersecting }]) => (byId("peek").hidden = isIntersecting), {
  rootMargin: "0px 0px -120px",
}).observe(output);
followLink();
