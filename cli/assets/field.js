// One field: its control, its explanation, and what is wrong with it.
import { CUSTOM, SIZED } from "./configuration.js";
import { button, html, sentence, setText } from "./dom.js";

/** @import { Complaint, Derived } from "./client.js" */
/** @import { Configuration, Field } from "./configuration.js" */

/** @param {Field} field */
function createControl({ id, type, options }) {
  const attributes = { id: `field-${id}`, name: id, "aria-describedby": `error-${id} help-${id}` };
  if (type === "switch") return html("input", { ...attributes, type: "checkbox" });
  if (options.length > 0 || type === "file") return html("select", attributes);
  return html("input", { ...attributes, type: "text", spellcheck: "false", maxlength: 400 });
}

/** Opens under the pointer or with the focus. @param {Field} field */
function createTooltip(field) {
  const id = `help-${field.id}`;
  const mark = html("button", { type: "button", "aria-label": `About: ${field.label}`, "aria-describedby": id }, "?");
  return html("span", { class: "help" }, mark, html("span", { id, role: "tooltip" }, field.help));
}

/**
 * @param {Field} field
 * @param {string} value
 */
function optionName(field, value) {
  if (value === CUSTOM) return field.type === "job" ? "Your own layout" : "Custom model";
  return value === SIZED ? "As sized in the first view" : value;
}

export class Row {
  /**
   * @param {Field} field
   * @param {(field: Field, value: string) => void} onChange
   */
  constructor(field, onChange) {
    const control = createControl(field);
    const isSwitch = field.type === "switch";
    const isWide = !field.detail && !["count", "number", "duration", "power", "choice"].includes(field.type);
    this.field = field;
    this.onChange = onChange;
    this.isShown = false;
    this.control = control;
    this.note = html("p", { class: "note" });
    this.error = html("p", { class: "error", id: `error-${field.id}` });
    this.box = html("div", { class: `field${isSwitch ? " switch" : ""}${isWide ? " wide" : ""}` });
    this.box.append(html("label", { for: control.id }, field.label), control, createTooltip(field), this.note, this.error);
    control.addEventListener("input", () => {
      onChange(field, isSwitch && "checked" in control ? String(control.checked) : control.value);
    });
  }

  /**
   * A main list shows its suggestion as its value, and any other has it as its first option. A value
   * from a link or a file may be one that the list lacks; it is shown, with its error.
   * @param {HTMLSelectElement} select
   * @param {Configuration} configuration
   * @param {string} suggested
   */
  showOptions(select, { values, files }, suggested) {
    const { field } = this;
    const chosen = values[field.id];
    const followsJob = field.id === "model" && files.some(({ role }) => role === "job" || role === "measured");
    const hasEmpty = !field.initial || followsJob;
    const value = chosen ?? (hasEmpty ? "" : suggested);
    const own = files.filter(({ role }) => role === field.takes).map(({ name }) => name);
    const names = new Set([...(hasEmpty ? [""] : []), ...own, ...field.options, value]);
    const empty = chosen ? (field.hint ?? "automatic") : optionName(field, suggested);
    const texts = [...names].map((name) => (name ? optionName(field, name) : `(${empty || "automatic"})`));
    if (select.options.length !== names.size || [...names].some((name, i) => select.options[i].value !== name))
      select.replaceChildren(...[...names].map((name) => html("option", { value: name })));
    for (const [i, text] of texts.entries()) setText(select.options[i], text);
    if (select.value !== value) select.value = value;
    this.box.classList.toggle("unset", value === "");
  }

  /**
   * @param {Configuration} configuration
   * @param {Derived} derived
   */
  show(configuration, { suggested, notes }) {
    const { field, control } = this;
    const chosen = configuration.values[field.id];
    const hint = suggested[field.id] ?? field.initial ?? field.hint ?? "";
    setText(this.note, notes[field.id] ?? "");
    if (control instanceof HTMLSelectElement) return this.showOptions(control, configuration, hint);
    if (field.type === "switch") control.checked = (chosen ?? field.initial) === "true";
    else if (control.value !== (chosen ?? "")) control.value = chosen ?? "";
    if (field.type !== "switch" && control.placeholder !== hint) control.placeholder = hint;
  }

  /**
   * @param {Complaint | undefined} complaint
   * @param {boolean} isCaution there is an answer all the same
   */
  mark(complaint, isCaution) {
    this.error.replaceChildren(...(complaint ? [sentence(complaint.message), ...this.remedyFor(complaint)] : []));
    this.box.classList.toggle("caution", isCaution);
    this.control.setAttribute("aria-invalid", String(Boolean(complaint)));
  }

  /** @param {Complaint} complaint */
  remedyFor({ remedy }) {
    if (!remedy) return [];
    const use = () => {
      this.control.focus();
      this.onChange(this.field, remedy);
    };
    return [" ", button(`Use ${remedy}`, use)];
  }
}
