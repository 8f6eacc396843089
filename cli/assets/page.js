// Joins the form, the server and the answer, and runs the page's buttons.
import { fitChart, showAnswer } from "./answer.js";
import { ask } from "./client.js";
import * as configurations from "./configuration.js";
import { button, byId, download, html, sentence } from "./dom.js";
import { saveKit, saveLaunch, stopDownload } from "./downloads.js";
import { addFiles, removeFiles, showFiles, showRefused, takeDrops } from "./files.js";
import { Form } from "./form.js";
import { copy, notify, notifyUnreadable } from "./notice.js";
import * as saving from "./saving.js";
import { sendFiles } from "./uploading.js";
import { beginWait, cancelWaits } from "./waiting.js";

/** @import { Answer, Complaint, Derived, News, Refusal } from "./client.js" */
/** @import { Catalog, Configuration, Field, KeptFile } from "./configuration.js" */

const TYPING_PAUSE_MS = 300;
const CHOOSING_PAUSE_MS = 60;
/** The sections whose details lie on top of a dropped file or a preset. @type {Record<string, string[]>} */
const SECTIONS_UNDER = {
  model: ["Model", "Job"], job: ["Model", "Job", "Data", "Load"],
  platform: ["Server"], network: ["Server"], node: ["Server"],
};

/** @type {Catalog} */
const catalog = await (await fetch("catalog")).json();
const form = new Form(byId("form"), catalog, { change, clearDetails, addMachine, removeMachine });
const output = byId("output");
const radios = [...document.querySelectorAll("input")].filter(({ type }) => type === "radio");
/** @type {Derived} */
const underived = { suggested: {}, notes: {}, machines: {}, reasons: {}, files: {}, launches: {}, absent: [] };

let configuration = configurations.initialConfiguration();
/** Only ever shown: no question is made from it. */
let derived = underived;
/** What the server has said of the present question so far. @type {Derived | undefined} */
let heard;
/** @type {Answer | undefined} */
let answer;
/** Those that the form names, and the server no longer has. @type {KeptFile[]} */
let lostFiles = [];
/** @type {import("./waiting.js").Wait | undefined} */
let asking;

/**
 * An answer that no longer matches the form is dimmed, and cannot be copied or saved.
 * @param {"working" | "failed" | "cancelled" | "answered"} state
 * @param {string} summary for narrow windows, where the result may be out of sight
 */
function setState(state, summary) {
  document.body.dataset.state = state;
  output.setAttribute("aria-busy", String(state === "working"));
  byId("answer").inert = state !== "answered";
  byId("peek").textContent = summary.split(/(?<=\.) /)[0];
  byId("spoken").textContent = state === "answered" ? summary : "";
}

/** @param {Complaint[]} complaints */
function showForm(complaints = []) {
  form.show(configuration, derived);
  showFiles(configuration, derived, complaints, removeGroup);
}

/** @param {Complaint} complaint */
function problemFor(complaint) {
  const row = form.row(complaint.field);
  const text = sentence(complaint.message);
  if (!row) return html("p", {}, ...(complaint.file ? [html("strong", {}, complaint.file), ": "] : []), text);
  const { label, machine } = row.field;
  const name = machine > 0 && configuration.view === "compare" ? `Machine ${machine}: ${label}` : label;
  return html("p", {}, button(name, () => row.control.focus()), " ", text, ...row.remedyFor(complaint));
}

/** @param {Answer | Refusal} reply */
function showReply(reply) {
  const complaints = "errors" in reply ? reply.errors : reply.cautions;
  derived = reply.form ?? underived;
  if (reply.form) lostFiles = configuration.files.filter(({ name }) => !Object.hasOwn(derived.files, name));
  showForm(complaints);
  form.mark(complaints, "result" in reply);
  byId("problems").replaceChildren(...complaints.map(problemFor));
  byId("problems").classList.toggle("caution", "result" in reply);
  if ("errors" in reply) {
    if (reply.passing) byId("problems").append(button("Try again", retry));
    setState("failed", sentence(complaints[0].message));
  } else {
    answer = reply;
    showAnswer(answer, configuration.values.placement, scaleSizedJob);
    setState("answered", byId("finding").textContent ?? "");
  }
}

/** Until the reply, a suggestion that is not known yet keeps its place. @param {News} news */
function hear({ form: early }) {
  if (!early) return;
  heard = early;
  derived = {
    ...early,
    suggested: { ...derived.suggested, ...early.suggested },
    notes: { ...derived.notes, ...early.notes },
  };
  showForm();
}

async function update(pauseMs = 0) {
  for (const radio of radios) radio.checked = radio.value === configuration[radio.name === "view" ? "view" : "task"];
  showForm();
  history.replaceState(null, "", saving.toFragment(configuration));
  setState("working", "");
  stopDownload();
  asking?.stop();
  heard = undefined;
  const wait = (asking = beginWait("Simulating", hear));
  const reply = await ask(configuration, pauseMs, wait);
  if (wait.signal.aborted) return;
  wait.stop();
  showReply(reply);
}

function retry() {
  output.focus();
  update();
}

function cancel() {
  cancelWaits();
  if (document.body.dataset.state !== "working") return output.focus();
  const again = button("Simulate again", retry);
  derived = heard ?? { ...derived, suggested: {}, notes: {} };
  showForm();
  form.mark([], false);
  byId("problems").replaceChildren(html("p", {}, "Cancelled: the simulation has stopped. ", again));
  byId("problems").classList.add("caution");
  setState("cancelled", "Cancelled.");
  again.focus();
}

/**
 * What the user typed outlasts a change of what it was typed for, so it is brought into view.
 * Measurements are of the whole question.
 * @param {string[]} sections
 */
function pointOutChoices(sections) {
  const measured = form.rows.map(({ field }) => field).filter(({ type }) => type === "points" && sections.length > 0);
  const fields = [
    ...[...new Set(sections)].flatMap((section) => configurations.editedDetails(catalog, configuration, section)),
    ...measured.filter((field) => configurations.applies(field, configuration) && field.id in configuration.values),
  ];
  for (const { section, detail } of fields) if (detail) form.openDetails(section);
  if (fields.length > 0) notify(`Your changes still apply: ${fields.map(({ label }) => label).join(", ")}`);
}

/**
 * @param {Field} field
 * @param {string} value
 */
function change(field, value) {
  const model = configuration.values.model ?? (configuration.files.length > 0 ? derived.suggested.model : field.initial);
  const isNamed = model && (catalog.presets.models[model] || configuration.files.some(({ name }) => name === model));
  if (field.id === "model" && value === configurations.CUSTOM && model && !isNamed) {
    showForm();
    form.openDetails(field.section);
    return notify("The model is the job's own: change it under Model details");
  }
  const gone = configurations.choose(catalog, configuration, field, value, isNamed ? model : undefined);
  if (gone.length > 0) notify(`The job ${gone[0]} is for another model, so the form suggests one again`);
  else if (["preset", "job"].includes(field.type) && !field.detail)
    pointOutChoices(SECTIONS_UNDER[field.section.toLowerCase()] ?? [field.section]);
  if (value === configurations.CUSTOM) form.openDetails(field.section);
  update(field.options.length > 0 ? CHOOSING_PAUSE_MS : TYPING_PAUSE_MS);
}

/**
 * Changes a copy, so that Back undoes it.
 * @param {(next: Configuration) => unknown} edit
 */
function visit(edit) {
  configuration = structuredClone(configuration);
  edit(configuration);
  history.pushState(null, "", saving.toFragment(configuration));
  update();
}

/** @param {string} section */
function clearDetails(section) {
  visit((next) => configurations.editedDetails(catalog, next, section).forEach(({ id }) => delete next.values[id]));
}

function addMachine() {
  const id = configurations.machineId("server", configurations.freeMachine(catalog, configuration) ?? 1);
  const shown = form.rows.filter(({ isShown }) => isShown).map(({ control }) => control.value);
  const servers = ["dgx-h200", "mi300x", "dgx-a100", ...configurations.fieldNamed(catalog, id).options];
  visit(({ values }) => (values[id] = servers.find((name) => !shown.includes(name)) ?? servers[0]));
  byId(`field-${id}`).focus();
}

/** @param {number} machine */
function removeMachine(machine) {
  visit((next) => configurations.removeMachine(catalog, next, machine));
  form.adder.focus();
}

/** The sized layout becomes a choice only where the form would suggest another. */
function scaleSizedJob() {
  visit((next) => {
    const id = configurations.jobId(next.task);
    const model = next.values.model_base ?? next.values.model ?? configurations.fieldNamed(catalog, "model").initial;
    const hasReadyJob = Object.values(catalog.presets.workloads).some((job) => job.model === model && job.kind === next.task);
    const hasFile = next.files.some(({ role }) => ["job", "trace", "measured"].includes(role));
    next.view = "scale";
    if (hasReadyJob || hasFile || id in next.values) next.values[id] = configurations.SIZED;
    pointOutChoices(["Job"]);
  });
  output.focus();
  output.scrollIntoView();
}

function followLink() {
  try {
    configuration = saving.fromFragment(catalog, location.hash);
  } catch (error) {
    notifyUnreadable("The link", error);
  }
  update();
}

/** @param {File} file */
async function loadSaved(file) {
  try {
    const saved = await saving.fromFile(catalog, file);
    visit((next) => Object.assign(next, saved));
    notify(`Loaded ${file.name}`);
  } catch (error) {
    notifyUnreadable(file.name, error);
  }
}

/** @param {File[]} files */
async function takeFiles(files) {
  const saved = await Promise.all(files.map(saving.looksSaved));
  if (saved.includes(true)) await loadSaved(files[saved.lastIndexOf(true)]);
  const others = files.filter((_, i) => !saved[i]);
  const awaited = saved.includes(true) ? configuration.files : lostFiles;
  const kept = configuration.files.filter((file) => !others.some(({ name }) => name === file.name));
  const { taken, refused } = await sendFiles(others, kept.length);
  if (taken.length > 0) visit((next) => addFiles(catalog, next, taken, awaited));
  const used = taken.filter(({ id }) => configuration.files.some((file) => file.id === id));
  const message = "another of this drop has its name or its part; the form takes one job and one calibration at a time";
  showRefused([...refused, ...taken.filter((file) => !used.includes(file)).map(({ name }) => ({ name, message }))]);
  if (used.length === 0) return;
  notify(`Read ${used.length > 1 ? `${used.length} files` : used[0].name}`);
  pointOutChoices(used.flatMap(({ role }) => SECTIONS_UNDER[role] ?? []));
}

/** @param {KeptFile[]} group */
function removeGroup(group) {
  visit((next) => removeFiles(catalog, next, (file) => group.some(({ name }) => name === file.name)));
  output.focus();
}

/**
 * @param {string} id of a file chooser
 * @param {(files: File[]) => void} take
 */
function onPick(id, take) {
  const chooser = /** @type {HTMLInputElement} */ (byId(id));
  chooser.addEventListener("change", () => {
    const files = [...(chooser.files ?? [])];
    chooser.value = "";
    if (files.length > 0) take(files);
  });
}

/** @type {Record<string, () => void>} */
const actions = {
  save: () => download("prerun-form.json", "application/json", saving.toFileText(configuration)),
  load: () => byId("file").click(),
  share: () => copy("Link", location.href),
  reset: () => visit((next) => Object.assign(next, { ...configurations.initialConfiguration(), view: next.view })),
  pick: () => byId("picked").click(),
  "pick-measured": () => byId("picked").click(),
  "type-measured": () => byId(configuration.task === "training" ? "field-measured" : "field-serving_measured").focus(),
  "save-kit": () => saveKit(configuration),
  "save-launch": () => saveLaunch(configuration),
  copy: () => copy("Command", answer?.command ?? ""),
  "save-json": () => download("prerun-result.json", "application/json", JSON.stringify(answer?.result, null, 2)),
  "save-report": () => download("prerun-report.html", "text/html", answer?.page ?? ""),
  "save-buyer": () => download("prerun-comparison.html", "text/html", answer?.page ?? ""),
  cancel,
  skip: () => output.focus(),
  peek: () => output.scrollIntoView(),
};

for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
for (const radio of radios)
  radio.addEventListener("change", () => visit((next) => Object.assign(next, { [radio.name]: radio.value })));
onPick("file", ([file]) => loadSaved(file));
onPick("picked", takeFiles);
takeDrops(takeFiles);
byId("form").addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("popstate", followLink);
window.addEventListener("resize", () => answer && fitChart(answer));
new IntersectionObserver(([{ isIntersecting }]) => (byId("peek").hidden = isIntersecting), {
  rootMargin: "0px 0px -120px",
}).observe(output);
followLink();
