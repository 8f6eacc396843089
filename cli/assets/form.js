// The fields in their sections, kept in step with a configuration and what the server derives from it.
import { FEWEST_MACHINES, applies, editedDetails, freeMachine } from "./configuration.js";
import { button, html, setChildren, setText } from "./dom.js";
import { Row } from "./field.js";

/** @import { Complaint, Derived } from "./client.js" */
/** @import { Catalog, Configuration, Field } from "./configuration.js" */
/**
 * @typedef {object} Actions
 * @property {(field: Field, value: string) => void} change
 * @property {(section: string) => void} clearDetails
 * @property {() => void} addMachine
 * @property {(machine: number) => void} removeMachine
 */

class Section {
  /**
   * @param {string} title
   * @param {string} detailsTitle
   * @param {Row[]} rows
   * @param {Actions} actions
   */
  constructor(title, detailsTitle, rows, actions) {
    const { machine } = rows[0].field;
    this.title = title;
    this.rows = rows;
    this.machine = machine;
    this.heading = html("div", { class: "panel-head" }, html("h2", {}, `Machine ${machine}`));
    if (machine > FEWEST_MACHINES) this.heading.append(button("Remove", () => actions.removeMachine(machine)));
    this.mainFields = html("div", { class: "fields" });
    this.detailFields = html("div", { class: "fields" });
    this.badge = html("span", { class: "badge" });
    const summary = html("summary", {}, html("span", {}, detailsTitle), this.badge);
    this.clear = button("Undo my changes", () => {
      summary.focus();
      actions.clearDetails(title);
    });
    this.details = html("details", {}, summary, this.detailFields, this.clear);
    this.box = html("section", { "aria-label": title }, this.heading, this.mainFields, this.details);
  }

  /**
   * @param {Catalog} catalog
   * @param {Configuration} configuration
   */
  show(catalog, configuration) {
    const shown = this.rows.filter(({ isShown }) => isShown);
    const edited = editedDetails(catalog, configuration, this.title).length;
    setChildren(this.mainFields, shown.filter(({ field }) => !field.detail).map(({ box }) => box));
    setChildren(this.detailFields, shown.filter(({ field }) => field.detail).map(({ box }) => box));
    this.box.hidden = shown.length === 0;
    this.heading.hidden = this.machine === 0 || configuration.view !== "compare";
    this.details.hidden = !shown.some(({ field }) => field.detail);
    setText(this.badge, edited > 0 ? `${edited} changed` : "");
    this.clear.hidden = edited === 0;
  }
}

export class Form {
  /**
   * @param {HTMLElement} parent
   * @param {Catalog} catalog
   * @param {Actions} actions
   */
  constructor(parent, catalog, actions) {
    this.catalog = catalog;
    this.rows = catalog.fields.map((field) => new Row(field, actions.change));
    this.sections = Object.entries(catalog.sections).map(([title, detailsTitle]) => {
      return new Section(title, detailsTitle, this.rows.filter(({ field }) => field.section === title), actions);
    });
    this.adder = button("Add a machine", actions.addMachine);
    this.adder.className = "adder";
    parent.append(...this.sections.map(({ box }) => box));
    this.sections.filter(({ machine }) => machine > 0).at(-1)?.box.after(this.adder);
    // Escape closes an explanation, until another key or the pointer asks for one again.
    document.addEventListener("keydown", ({ key }) => parent.classList.toggle("dismissed", key === "Escape"));
    parent.addEventListener("pointerover", () => parent.classList.remove("dismissed"));
  }

  /**
   * @param {Configuration} configuration
   * @param {Derived} derived
   */
  show(configuration, derived) {
    for (const row of this.rows) {
      row.isShown = applies(row.field, configuration) && !derived.absent.includes(row.field.id);
      if (row.isShown) row.show(configuration, derived);
    }
    for (const section of this.sections) section.show(this.catalog, configuration);
    this.adder.hidden = configuration.view !== "compare" || !freeMachine(this.catalog, configuration);
  }

  /** @param {string} title */
  openDetails(title) {
    for (const section of this.sections) section.details.open ||= section.title === title;
  }

  /** @param {string | null} id */
  row(id) {
    return this.rows.find(({ field }) => field.id === id);
  }

  /**
   * @param {Complaint[]} complaints
   * @param {boolean} areCautions
   */
  mark(complaints, areCautions) {
    for (const row of this.rows) {
      const complaint = complaints.find(({ field }) => field === row.field.id);
      row.mark(complaint, areCautions);
      if (complaint && row.field.detail) this.openDetails(row.field.section);
    }
  }
}
