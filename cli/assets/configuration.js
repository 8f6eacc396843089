// What the user chose, and nothing else. All that the form suggests comes from the server with each
// answer and is never stored, so the same choices give the same answer by any path.

/**
 * A row of form.json, with the options that the server allows.
 * @typedef {object} Field
 * @property {string} id
 * @property {string} section
 * @property {string} label
 * @property {string} help
 * @property {string} type
 * @property {string[]} options
 * @property {number} machine whose server it describes, from 1; else 0
 * @property {string} [views] their names, between spaces
 * @property {string} [task]
 * @property {string} [takes] dropped files of this role are options too
 * @property {string} [initial] what stands in until the user chooses
 * @property {string} [hint] what an empty field says when it has no value to show
 * @property {string} [replaces] the id of a field that cannot be given with it
 * @property {string} [formerly] its id in format 1
 * @property {boolean} [detail]
 */
/**
 * @typedef {object} Catalog
 * @property {Record<string, string>} sections in the page's order, each with its details' title
 * @property {Field[]} fields
 * @property {Record<string, Record<string, any>>} presets by kind and name
 */
/** @typedef {{id: string, name: string, role: string}} KeptFile */
/** @typedef {{view: string, task: string, values: Record<string, string>, files: KeptFile[]}} Configuration */

export const CUSTOM = "custom";
export const SIZED = "sized";
export const FEWEST_MACHINES = 2;

/** @returns {Configuration} */
export function initialConfiguration() {
  return { view: "size", task: "training", values: {}, files: [] };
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
 * @param {string} id of a field of the server
 * @param {number} machine
 */
export function machineId(id, machine) {
  return machine > 1 ? `${id}_${machine}` : id;
}

/** @param {string} task */
export function jobId(task) {
  return task === "training" ? "workload" : "serving_workload";
}

/**
 * @param {Configuration} configuration
 * @param {number} machine
 */
export function hasMachine({ values }, machine) {
  return machine <= FEWEST_MACHINES || machineId("server", machine) in values;
}

/**
 * @param {Field} field
 * @param {Configuration} configuration
 */
export function applies(field, configuration) {
  const { view, task, values, files } = configuration;
  if (field.id === "model_base" && values.model !== CUSTOM) return false;
  if (field.type === "file" && !(field.id in values) && !files.some(({ role }) => role === field.takes)) return false;
  const isInView = (field.views ?? view).split(" ").includes(view);
  return isInView && (field.task ?? task) === task && hasMachine(configuration, field.machine);
}

/**
 * The details of a section to which the user has given a value.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {string} section
 */
export function editedDetails(catalog, configuration, section) {
  return catalog.fields.filter(
    (field) =>
      field.section === section && field.detail && field.id !== "model_base" &&
      applies(field, configuration) && field.id in configuration.values,
  );
}

/**
 * A ready-made job is for one model. Returns the names of those that had to go.
 * @param {Catalog} catalog
 * @param {Record<string, string>} values
 */
function dropJobsOfOtherModels(catalog, values) {
  const model = values.model === CUSTOM ? values.model_base : values.model;
  return ["training", "inference"].map(jobId).flatMap((id) => {
    const name = values[id];
    if ((catalog.presets.workloads[name]?.model ?? model) === model) return [];
    delete values[id];
    return [name];
  });
}

/**
 * Sets a field. Another choice changes only if the two cannot both hold; the names of jobs that
 * went for that reason are returned.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {Field} field
 * @param {string} value
 * @param {string} [shownModel] what a custom model would start from
 */
export function choose(catalog, { values }, field, value, shownModel) {
  const job = field.type === "job" && catalog.presets.workloads[value];
  if (field.id === "model" && value === CUSTOM && shownModel) values.model_base = shownModel;
  if (field.type === "switch" ? value === (field.initial ?? "false") : value === "") delete values[field.id];
  else values[field.id] = value;
  if (field.replaces && value !== "") delete values[field.replaces];
  if (job && values.model_base !== job.model) values.model = job.model;
  if (values.model !== CUSTOM) delete values.model_base;
  return job || field.id.startsWith("model") ? dropJobsOfOtherModels(catalog, values) : [];
}

/**
 * The first that is free; undefined when all are taken.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 */
export function freeMachine(catalog, configuration) {
  return catalog.fields.find(({ machine }) => !hasMachine(configuration, machine))?.machine;
}

/**
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 * @param {number} machine
 */
export function removeMachine(catalog, { values }, machine) {
  for (const field of catalog.fields) if (field.machine === machine) delete values[field.id];
}
