// Draws the fields, and keeps them in step with a configuration and its errors.
import { CUSTOM, applies, chosenPreset, hintFor, valueOf } from "./configuration.js";
import { html, sentence } from "./dom.js";

/** @import { Catalog, Configuration, Field } from "./configuration.js" */
/** @typedef {{field: string | null, message: string}} Complaint */
/**
 * @typedef {object} Row
 * @property {Field} field
 * @property {HTMLElement} box
 * @property {HTMLInputElement | HTMLSelectElement} control
 * @property {HTMLElement} note
 * @property {HTMLElement} error
 */
/** @typedef {{box: HTMLElement, details: HTMLDetailsElement, badge: HTMLElement, rows: Row[]}} Section */

/** @param {Field} field */
function createControl(field) {
  const { id, type, options } = field;
  const attributes = { id: `field-${id}`, name: id, "aria-describedby": `error-${id} help-${id}` };
  if (type === "switch") return html("input", { ...attributes, type: "checkbox" });
  if (options.length === 0)
    return html("input", { ...attributes, type: "text", spellcheck: "false", maxlength: 400 });
  /** @param {string} value */
  const option = (value) => html("option", { value }, (value === CUSTOM && field.custom) || value);
  return html("select", attributes, ...(field.initial ? options : ["", ...options]).map(option));
}

/** Opens under the pointer or with the focus, and Escape closes it. @param {Field} field */
function createTooltip(field) {
  const id = `help-${field.id}`;
  const mark = html(
    "button",
    { type: "button", "aria-label": `About: ${field.label}`, "aria-describedby": id },
    "?",
  );
  const help = html("span", { class: "help" }, mark, html("span", { id, role: "tooltip" }, field.help));
  document.addEventListener("keydown", ({ key }) => {
    help.classList.toggle("dismissed", key === "Escape");
  });
  mark.addEventListener("pointerenter", () => help.classList.remove("dismissed"));
  return help;
}

/**
 * @param {Field} field
 * @param {(field: Field, value: string) => void} onChange
 * @returns {Row}
 */
function createRow(field, onChange) {
  const control = createControl(field);
  const note = html("p", { class: "note" });
  const error = html("p", { class: "error", id: `error-${field.id}` });
  const isSwitch = field.type === "switch";
  const isWide = !field.detail && (field.initial || isSwitch);
  const label = html("label", { for: control.id }, field.label);
  const box = html("div", { class: `field${isSwitch ? " switch" : ""}${isWide ? " wide" : ""}` });
  box.append(label, control, createTooltip(field), note, error);
  control.addEventListener("input", () => {
    onChange(field, isSwitch && "checked" in control ? String(control.checked) : control.value);
  });
  return { field, box, control, note, error };
}

/**
 * @param {string} title
 * @param {string} detailsTitle
 * @param {Row[]} rows
 * @returns {Section}
 */
function createSection(title, detailsTitle, rows) {
  /** @param {boolean} detail */
  const grid = (detail) => {
    const chosen = rows.filter(({ field }) => Boolean(field.detail) === detail);
    return html("div", { class: "fields" }, ...chosen.map(({ box }) => box));
  };
  const badge = html("span", { class: "badge" });
  const summary = html("summary", {}, detailsTitle, badge);
  const details = html("details", {}, summary, grid(true));
  const box = html("section", { "aria-label": title }, grid(false), details);
  return { box, details, badge, rows };
}

/**
 * A value from a link or a file may be one that the list lacks; it is shown, with its error.
 * @param {HTMLSelectElement} select
 * @param {Field} field
 * @param {string} value
 */
function offerValue(select, field, value) {
  const stray = select.querySelector("option.stray");
  if (stray?.textContent === value) return;
  stray?.remove();
  if (value && !field.options.includes(value))
    select.append(html("option", { value, class: "stray" }, value));
}

export class Form {
  /**
   * @param {HTMLElement} parent
   * @param {Catalog} catalog
   * @param {(field: Field, value: string) => void} onChange
   */
  constructor(parent, catalog, onChange) {
    this.catalog = catalog;
    this.rows = catalog.fields.map((field) => createRow(field, onChange));
    this.sections = Object.entries(catalog.sections).map(([title, detailsTitle]) =>
      createSection(title, detailsTitle, this.rows.filter(({ field }) => field.section === title)),
    );
    parent.append(...this.sections.map(({ box }) => box));
  }

  /**
   * @param {Row} row
   * @param {Configuration} configuration
   */
  showRow({ field, box, control, note }, configuration) {
    const value = valueOf(field, configuration);
    const hint = hintFor(this.catalog, configuration, field);
    box.hidden = !applies(field, configuration);
    box.classList.toggle("unset", value === "");
    if (field.initial)
      note.textContent = chosenPreset(this.catalog, configuration, field)?.description ?? "";
    if (control instanceof HTMLSelectElement) {
      offerValue(control, field, value);
      if (!field.initial) control.options[0].text = `(${hint})`;
    } else {
      control.placeholder = hint;
      control.checked = value === "true";
    }
    if (field.type !== "switch" && control.value !== value) control.value = value;
  }

  /** @param {Configuration} configuration */
  show(configuration) {
    for (const row of this.rows) this.showRow(row, configuration);
    for (const { box, details, badge, rows } of this.sections) {
      const shown = rows.filter((row) => !row.box.hidden).map(({ field }) => field);
      const edited = shown.filter(({ id, detail }) => detail && configuration.values[id]).length;
      box.hidden = shown.length === 0;
      details.hidden = !shown.some(({ detail }) => detail);
      badge.textContent = edited > 0 ? `${edited} set` : "";
    }
  }

  /** @param {Field} field */
  openDetails(field) {
    const section = this.sections.find(({ rows }) => rows.some((row) => row.field === field));
    if (section) section.details.open = true;
  }

  /** @param {Complaint[]} complaints */
  showErrors(complaints) {
    for (const { field, control, error } of this.rows) {
      const complaint = complaints.find((candidate) => candidate.field === field.id);
      error.textContent = complaint ? sentence(complaint.message) : "";
      control.setAttribute("aria-invalid", String(Boolean(complaint)));
      if (complaint && field.detail) this.openDetails(field);
    }
  }
}
