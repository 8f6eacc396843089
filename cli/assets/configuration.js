// What the form holds, how one change leads to others, and its forms as a link and as a file.

/**
 * A row of form.json, with the options that the server allows.
 * @typedef {object} Field
 * @property {string} id
 * @property {string} section
 * @property {string} label
 * @property {string} help
 * @property {string} type
 * @property {string[]} options
 * @property {string} [key] what --set calls it
 * @property {string} [view]
 * @property {string} [task]
 * @property {string} [presets]
 * @property {string} [custom] the label of the option that stands for no preset
 * @property {string} [initial] its value until the user gives one
 * @property {string} [hint] what an empty field stands for when no preset says
 * @property {string} [size_hint] the same, where `size` has a default of its own
 * @property {string} [replaces] the id of a field that cannot be given with it
 * @property {boolean} [detail]
 */
/**
 * @typedef {object} Catalog
 * @property {Record<string, string>} sections in the page's order, each with its details' title
 * @property {Field[]} fields
 * @property {Record<string, Record<string, any>>} presets by kind and name
 */
/** @typedef {{view: string, task: string, values: Record<string, string>}} Configuration */

export const CUSTOM = "custom";
const MAX_FILE_BYTES = 16 * 1024;

/** @returns {Configuration} */
export function initialConfiguration() {
  return { view: "size", task: "training", values: {} };
}

/**
 * @param {Field} field
 * @param {Configuration} configuration
 */
export function applies(field, { view, task }) {
  return (field.view ?? view) === view && (field.task ?? task) === task;
}

/**
 * @param {Field} field
 * @param {Configuration} configuration
 */
export function valueOf(field, configuration) {
  return configuration.values[field.id] ?? field.initial ?? "";
}

/**
 * @param {Catalog} catalog
 * @param {string} id
 */
export function fieldNamed(catalog, id) {
  const field = catalog.fields.find((candidate) => candidate.id === id);
  if (!field) throw new Error(`the form has no field "${id}"`);
  return field;
}

/**
 * @param {Catalog} catalog
 * @param {string} task
 */
function workloadField(catalog, task) {
  return fieldNamed(catalog, task === "training" ? "workload" : "serving_workload");
}

/**
 * @param {any} json
 * @param {string} path dotted
 */
export function at(json, path) {
  return path.split(".").reduce((object, key) => object?.[key], json);
}

/**
 * The preset that a field names; undefined when it names none.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {Field} field
 */
export function chosenPreset(catalog, configuration, field) {
  return catalog.presets[field.presets ?? ""]?.[valueOf(field, configuration)];
}

/**
 * What the chosen presets say for a key; undefined when they are silent.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {string} key
 */
function presetValue(catalog, configuration, key) {
  /** @param {string} id */
  const chosen = (id) => chosenPreset(catalog, configuration, fieldNamed(catalog, id));
  const platform = chosen("server");
  if (key === "platform.device") return platform?.device;
  const device = chosen("device") ?? catalog.presets.devices[platform?.device];
  const job = chosen(workloadField(catalog, configuration.task).id);
  const inputs = {
    workload: { ...(configuration.view === "scale" ? job : {}), model: chosen("model") },
    platform: { ...platform, device: { tflops: device?.fp16_tflops, ...device } },
  };
  return at(inputs, key);
}

/**
 * What a field stands for while it is empty.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {Field} field
 * @returns {string}
 */
export function hintFor(catalog, configuration, field) {
  const sparse = Number(configuration.view === "size" && configuration.values.sparse_tflops);
  if (field.id === "tflops" && sparse > 0) return String(sparse / 2);
  if (field.replaces && configuration.values[field.replaces]) return "";
  const preset = field.key && presetValue(catalog, configuration, field.key);
  if (preset?.mean) return `about ${preset.mean}`;
  const sizeHint = configuration.view === "size" ? field.size_hint : undefined;
  return String(preset ?? sizeHint ?? field.hint ?? "");
}

/**
 * A preset's details go with it: those below its key, or for a main field all of its section's.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {Field} preset
 */
function clearDetails(catalog, configuration, preset) {
  for (const field of catalog.fields) {
    const belongs = preset.detail
      ? field.key?.startsWith(`${preset.key}.`) ||
        (preset.id === "device" && field.id === "sparse_tflops")
      : field.detail && field.section === preset.section;
    if (belongs) delete configuration.values[field.id];
  }
}

/**
 * @param {Configuration} configuration
 * @param {string} task
 * @param {number} first
 * @param {number} ratio of each count to the one before
 */
function setCounts(configuration, task, first, ratio = task === "training" ? 4 : 2) {
  const counts = [first, first * ratio, first * ratio * ratio];
  configuration.values[task === "training" ? "gpus" : "serving_gpus"] = counts.join(", ");
}

/**
 * A training job's description says how many GPUs it starts from; serving starts from a replica.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {string} task
 */
function suggestCounts(catalog, configuration, task) {
  const job = chosenPreset(catalog, configuration, workloadField(catalog, task));
  if (!job) return;
  const stated = /(\d+)(?: to \d+)? GPUs/.exec(job.description)?.[1] ?? 8;
  setCounts(configuration, task, task === "training" ? Number(stated) : (job.parallel?.tp ?? 1));
}

/**
 * Keeps the jobs on the chosen model. Training takes a ready-made one where there is one; serving
 * does not, since that would bring a load of its own.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 */
function matchJobs(catalog, configuration) {
  const model = valueOf(fieldNamed(catalog, "model"), configuration);
  /** @param {string} name */
  const isOnModel = (name) => catalog.presets.workloads[name]?.model === model;
  for (const field of catalog.fields.filter(({ presets }) => presets === "workloads")) {
    if (isOnModel(valueOf(field, configuration))) continue;
    const ready = field.task === "training" && field.options.find(isOnModel);
    configuration.values[field.id] = ready || CUSTOM;
  }
}

/**
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {string} name
 */
function chooseModel(catalog, configuration, name) {
  const model = fieldNamed(catalog, "model");
  const before = chosenPreset(catalog, configuration, model);
  if (name === valueOf(model, configuration)) return;
  if (name === CUSTOM) {
    for (const { id, section } of catalog.fields)
      if (section === model.section && before?.[id] !== undefined)
        configuration.values[id] ??= String(before[id]);
  } else {
    clearDetails(catalog, configuration, model);
  }
  configuration.values.model = name;
  matchJobs(catalog, configuration);
  clearDetails(catalog, configuration, workloadField(catalog, configuration.task));
  suggestCounts(catalog, configuration, "training");
}

/**
 * Sets a field, and whatever has to follow it.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {Field} field
 * @param {string} value
 */
export function change(catalog, configuration, field, value) {
  if (field.id === "model") return chooseModel(catalog, configuration, value);
  if (value === "" && !field.initial) delete configuration.values[field.id];
  else configuration.values[field.id] = value;
  if (field.replaces) delete configuration.values[field.replaces];
  if (field.presets) clearDetails(catalog, configuration, field);
  if (field.presets === "workloads" && value !== CUSTOM) {
    chooseModel(catalog, configuration, catalog.presets.workloads[value].model);
    suggestCounts(catalog, configuration, configuration.task);
    for (const { id, section } of catalog.fields)
      if (field.task === "inference" && section === "Load") delete configuration.values[id];
  }
}

/**
 * Whether it asks how a job scales without saying how the job is laid out.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 */
export function lacksLayout(catalog, configuration) {
  const job = workloadField(catalog, configuration.task);
  const layout = catalog.fields.filter(({ section, detail }) => detail && section === job.section);
  return (
    configuration.view === "scale" &&
    valueOf(job, configuration) === CUSTOM &&
    !layout.some((field) => applies(field, configuration) && valueOf(field, configuration))
  );
}

/**
 * The scaling question for one row of a `size` result, with the same workload and layout.
 * @param {Catalog} catalog
 * @param {Configuration} sized
 * @param {any} result
 * @param {any} row
 */
export function scalingFrom(catalog, sized, result, row) {
  const next = { view: "scale", task: sized.task, values: { ...sized.values } };
  const job = workloadField(catalog, next.task);
  next.values[job.id] = CUSTOM;
  clearDetails(catalog, next, job);
  for (const field of catalog.fields) {
    if (!field.key?.startsWith("workload.") || field.section === "Model") continue;
    const value = row.set[field.key] ?? row[field.id] ?? at(result, field.key);
    if (!applies(field, next) || value === undefined) continue;
    if (next.values[field.id] || String(value) !== hintFor(catalog, next, field))
      next.values[field.id] = String(value);
  }
  // A fixed batch stretches only as far as its micro-batches divide; past that it has to grow.
  const ratio = [4, 2].find((step) => row.micro_batches && row.micro_batches % (step * step) === 0);
  if (next.task === "training") next.values.weak = String(!ratio);
  setCounts(next, next.task, row.gpus, ratio);
  return next;
}

/** @param {Configuration} configuration */
export function toFragment({ view, task, values }) {
  return `#${new URLSearchParams({ view, task, ...values })}`;
}

/**
 * Throws what is wrong with it. The values themselves are for the server to judge.
 * @param {Catalog} catalog
 * @param {any} given
 * @returns {Configuration}
 */
function checked(catalog, { view = "size", task = "training", values }) {
  if (!["size", "scale"].includes(view)) throw new Error("its view must be size or scale");
  if (!["training", "inference"].includes(task))
    throw new Error("its task must be training or inference");
  /** @type {Configuration} */
  const configuration = { view, task, values: {} };
  for (const [id, value] of Object.entries(values)) {
    if (typeof value === "object") throw new Error(`"${id}" must be a single value`);
    configuration.values[fieldNamed(catalog, id).id] = String(value);
  }
  const stated = { ...configuration.values };
  if (stated.model) matchJobs(catalog, configuration);
  if (stated.model) suggestCounts(catalog, configuration, "training");
  Object.assign(configuration.values, stated);
  return configuration;
}

/**
 * @param {Catalog} catalog
 * @param {string} fragment
 */
export function fromFragment(catalog, fragment) {
  const { view, task, ...values } = Object.fromEntries(new URLSearchParams(fragment.slice(1)));
  return checked(catalog, { view, task, values });
}

/** @param {Configuration} configuration */
export function toFileText(configuration) {
  return `${JSON.stringify({ format: 1, ...configuration }, null, 2)}\n`;
}

/** Windows editors save UTF-16 as well as UTF-8. @param {File} file */
async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

/**
 * @param {Catalog} catalog
 * @param {File} file
 */
export async function fromFile(catalog, file) {
  if (file.size > MAX_FILE_BYTES) throw new Error("it is too large to be a saved configuration");
  const saved = JSON.parse(await textOf(file));
  const { format = 1, view, task, values, ...others } = saved ?? {};
  if (format !== 1 || !values || typeof values !== "object" || Object.keys(others).length > 0)
    throw new Error("it is not a configuration that Save wrote");
  return checked(catalog, { view, task, values });
}
