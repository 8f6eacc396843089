// A configuration as a request, a link and a file, and how those of format 1 are read.
import { CUSTOM, applies, fieldNamed, jobId } from "./configuration.js";

/** @import { Catalog, Configuration, KeptFile } from "./configuration.js" */

const FORMAT = 2;
const MAX_FILE_BYTES = 64 * 1024;

/** The same choices are written alike, in whatever order they were made. @param {Configuration} configuration */
export function toJson({ view, task, values, files }) {
  const sorted = Object.fromEntries(Object.entries(values).sort(([a], [b]) => (a < b ? -1 : 1)));
  return { format: FORMAT, view, task, values: sorted, ...(files.length > 0 && { files }) };
}

/** @param {Configuration} configuration */
export function toFragment(configuration) {
  const { format, view, task, values } = toJson(configuration);
  const query = new URLSearchParams({ format: String(format), view, task, ...values });
  for (const { role, id, name } of configuration.files) query.append("file", `${role}:${id}:${name}`);
  return `#${query}`;
}

/**
 * In format 1 the two tasks shared their layout's fields. It also wrote "custom" for the job of any
 * model that had none, and found that job a layout once it came into view.
 * @param {Catalog} catalog
 * @param {Configuration} configuration
 */
function migrate(catalog, configuration) {
  const { view, task, values } = configuration;
  for (const { id, formerly, task: own } of catalog.fields) {
    if (!formerly || own !== task || !(formerly in values)) continue;
    values[id] ??= values[formerly];
    delete values[formerly];
  }
  for (const other of ["training", "inference"]) {
    const scaling = { ...configuration, view: "scale", task: other };
    const hasLayout = catalog.fields.some(
      (field) => field.section === "Job" && field.detail && applies(field, scaling) && field.id in values,
    );
    const isInView = view === "scale" && task === other;
    if (values[jobId(other)] === CUSTOM && !hasLayout && !isInView) delete values[jobId(other)];
  }
}

/**
 * @param {any} file
 * @returns {KeptFile}
 */
function checkedFile(file) {
  const { id, name, role } = file ?? {};
  if ([id, name, role].some((part) => typeof part !== "string"))
    throw new Error("each of its files needs an id, a name and a role");
  return { id, name, role };
}

/**
 * Throws what is wrong with it. The values themselves are for the server to judge.
 * @param {Catalog} catalog
 * @param {any} given
 * @returns {Configuration}
 */
function checked(catalog, { format = 1, view = "size", task = "training", values, files = [] }) {
  if (![1, FORMAT].includes(Number(format))) throw new Error("it is from a later prerun");
  if (!["size", "scale", "compare"].includes(view)) throw new Error("its view must be size, scale or compare");
  if (!["training", "inference"].includes(task)) throw new Error("its task must be training or inference");
  if (!Array.isArray(files)) throw new Error("its files must be a list");
  /** @type {Configuration} */
  const configuration = { view, task, values: {}, files: files.map(checkedFile) };
  for (const [id, value] of Object.entries(values)) {
    if (typeof value === "object") throw new Error(`"${id}" must be a single value`);
    if (fieldNamed(catalog, id) && value !== "") configuration.values[id] = String(value);
  }
  if (Number(format) === 1) migrate(catalog, configuration);
  return configuration;
}

/**
 * @param {Catalog} catalog
 * @param {string} fragment
 */
export function fromFragment(catalog, fragment) {
  const query = new URLSearchParams(fragment.slice(1));
  const files = query.getAll("file").map((file) => {
    const [role, id, name] = file.split(":");
    return { role, id, name };
  });
  query.delete("file");
  const { format, view, task, ...values } = Object.fromEntries(query);
  return checked(catalog, { format, view, task, values, files });
}

/** @param {Configuration} configuration */
export function toFileText(configuration) {
  return `${JSON.stringify(toJson(configuration), null, 2)}\n`;
}

/** Windows editors save UTF-16 as well as UTF-8. @param {File} file */
async function jsonOf(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error("it is too large to be a saved configuration");
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  return JSON.parse(new TextDecoder(encoding).decode(bytes));
}

/** @param {File} file */
export async function looksSaved(file) {
  return jsonOf(file).then((json) => typeof json?.values === "object", () => false);
}

/**
 * @param {Catalog} catalog
 * @param {File} file
 */
export async function fromFile(catalog, file) {
  const { format, view, task, values, files, ...others } = (await jsonOf(file)) ?? {};
  if (!values || typeof values !== "object" || Object.keys(others).length > 0)
    throw new Error("it is not a configuration that Save wrote");
  return checked(catalog, { format, view, task, values, files });
}
