// Dropped files: the choices that each one makes, and the list that tells what was read.
import { FEWEST_MACHINES, freeMachine, hasMachine, jobId, machineId, removeMachine } from "./configuration.js";
import { button, byId, html, sentence } from "./dom.js";

/** @import { Complaint, Derived, FileReport, Uploaded } from "./client.js" */
/** @import { Catalog, Configuration, KeptFile } from "./configuration.js" */
/** @typedef {{name: string, message: string}} Refused */

export const MOST_FILES = 128;
export const MAX_FILE_MIB = 256;

/** @type {Record<string, string>} */
const ROLE_NAMES = {
  model: "model", job: "job", trace: "trace", platform: "cluster", network: "network", node: "server",
  calibration: "calibration", benchmark: "benchmark", measured: "measured runs", requests: "requests",
};

/**
 * With it go the choices that name it, and the details of an added machine whose server it was.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {(file: KeptFile) => boolean} goes
 */
export function removeFiles(catalog, configuration, goes) {
  const names = configuration.files.filter(goes).map(({ name }) => name);
  configuration.files = configuration.files.filter((file) => !goes(file));
  for (const [id, value] of Object.entries(configuration.values))
    if (names.includes(value)) delete configuration.values[id];
  for (const { machine } of catalog.fields)
    if (!hasMachine(configuration, machine)) removeMachine(catalog, configuration, machine);
}

/**
 * In a comparison, a second file of a kind goes to a second machine.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {string} id of a field of the server
 * @param {string} name
 */
function giveToMachine(catalog, configuration, id, name) {
  const { view, values } = configuration;
  if (view !== "compare") return void (values[id] = name);
  const machines = [...new Set(catalog.fields.map(({ machine }) => machine))].filter(Boolean);
  if (machines.some((machine) => values[machineId(id, machine)] === name)) return;
  const order = id === "server" ? [FEWEST_MACHINES, freeMachine(catalog, configuration) ?? 1] : machines;
  const open = order.find((n) => (id === "server" || hasMachine(configuration, n)) && !(machineId(id, n) in values));
  values[machineId(id, open ?? 1)] = name;
}

/**
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {Uploaded} file
 */
function putToUse(catalog, configuration, { name, role, task, tells_job, tells_model }) {
  const { values, files } = configuration;
  const isTheJob = role === "job" || (tells_job && !files.some((file) => file.role === "job"));
  configuration.task = task ?? configuration.task;
  if (isTheJob) delete values[jobId(configuration.task)];
  if (isTheJob && tells_model && !files.some((file) => file.name === values.model))
    for (const id of ["model", "model_base"]) delete values[id];
  if (role === "model") {
    values.model = name;
    delete values.model_base;
    for (const id of ["workload", "serving_workload"]) if (catalog.presets.workloads[values[id]]) delete values[id];
  }
  if (role === "requests") values.request_file = name;
  if (role === "platform") giveToMachine(catalog, configuration, "server", name);
  if (role === "network" || role === "node") giveToMachine(catalog, configuration, `${role}_file`, name);
  if (role === "measured" || (role === "trace" && configuration.view === "size")) configuration.view = "scale";
}

/**
 * A file replaces one of its name. There is one job, of which the files of a trace are parts, and one
 * calibration, but in a comparison. A file that the form was waiting for changes no choice.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {Uploaded[]} dropped
 * @param {KeptFile[]} awaited
 */
export function addFiles(catalog, configuration, dropped, awaited) {
  const earlier = new Set(configuration.files);
  for (const file of dropped) {
    const { id, name, role } = file;
    const place = configuration.files.find((other) => other.name === name && other.role === role);
    if (place && awaited.some((other) => other.id === place.id)) {
      place.id = id;
      continue;
    }
    const isSole = role === "calibration" && configuration.view !== "compare";
    const rivals = ["job", "trace"].includes(role) ? ["job", "trace"] : isSole ? [role] : [];
    /** @param {KeptFile} other */
    const isSibling = (other) => role === "trace" && other.role === role && !earlier.has(other);
    removeFiles(catalog, configuration, (other) =>
      other.name === name ? other.role !== role : rivals.includes(other.role) && !isSibling(other),
    );
    configuration.files = [...configuration.files.filter((other) => other.name !== name), { id, name, role }];
    putToUse(catalog, configuration, file);
  }
}

/**
 * @param {string} title
 * @param {string[]} sentences
 */
function facts(title, sentences) {
  if (sentences.length === 0) return [];
  return [html("dt", {}, title), html("dd", {}, ...sentences.map((text) => html("p", {}, sentence(text))))];
}

/**
 * @param {KeptFile[]} group one file, or those of a trace
 * @param {FileReport[]} reports
 * @param {Complaint[]} complaints
 * @param {(group: KeptFile[]) => void} onRemove
 */
function card(group, reports, complaints, onRemove) {
  const name = group.length > 1 ? `${group[0].name} and ${group.length - 1} more` : group[0].name;
  const remove = button("Remove", () => onRemove(group));
  remove.setAttribute("aria-label", `Remove ${name}`);
  const role = html("span", { class: "badge" }, ROLE_NAMES[group[0].role] ?? group[0].role);
  const fault = complaints.find(({ file }) => group.some((member) => member.name === file));
  const unused = reports[0]?.unused;
  return html(
    "li",
    { class: fault ? "faulty" : unused ? "unused" : "" },
    html("div", { class: "panel-head" }, html("h3", {}, html("span", {}, name), role), remove),
    html(
      "dl",
      {},
      ...facts("Problem", fault ? [fault.message] : []),
      ...facts("Not used here", unused ? [unused] : []),
      ...facts("Read", reports.flatMap(({ read }) => read)),
      ...facts("Assumed", reports.flatMap(({ assumed }) => assumed)),
    ),
  );
}

/**
 * @param {Configuration} configuration
 * @param {Derived} derived
 * @param {Complaint[]} complaints
 * @param {(group: KeptFile[]) => void} onRemove
 */
export function showFiles({ files }, derived, complaints, onRemove) {
  const trace = files.filter(({ role }) => role === "trace");
  const groups = [...files.filter(({ role }) => role !== "trace").map((file) => [file]), trace];
  const cards = groups.filter((group) => group.length > 0).map((group) => {
    const reports = group.flatMap(({ name }) => (Object.hasOwn(derived.files, name) ? [derived.files[name]] : []));
    return card(group, reports, complaints, onRemove);
  });
  const list = byId("file-list");
  // Drawn again only when it differs, so that the focus stays where it is.
  if (list.textContent !== cards.map(({ textContent }) => textContent).join("")) list.replaceChildren(...cards);
  byId("files").hidden = cards.length === 0;
}

/** @param {Refused[]} refused */
export function showRefused(refused) {
  const lines = refused.map(({ name, message }) => html("p", {}, html("strong", {}, name), ` was not taken: ${message}.`));
  const dismiss = button("Dismiss", () => {
    showRefused([]);
    byId("output").focus();
  });
  byId("refused").replaceChildren(...lines, ...(lines.length > 0 ? [dismiss] : []));
  if (lines.length > 0) byId("refused").scrollIntoView({ block: "nearest" });
}

/** Anywhere on the page will do. @param {(files: File[]) => void} onDrop */
export function takeDrops(onDrop) {
  /** @param {DragEvent} event */
  const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
  window.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dragging");
  });
  window.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget ?? document.body.classList.remove("dragging"));
  window.addEventListener("drop", (event) => {
    document.body.classList.remove("dragging");
    if (!hasFiles(event)) return;
    event.preventDefault();
    onDrop([...(event.dataTransfer?.files ?? [])]);
  });
}
