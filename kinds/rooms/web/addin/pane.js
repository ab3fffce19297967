// The task pane: a form for a visitor, and the meeting's visitors with how each link has fared.

import { byId, h, render } from "../shared/dom.js";
import { Problem } from "./problem.js";

/** @typedef {import("./visitors.js").Link} Link */

const WHILE_PENDING_MS = 2000;
const OTHERWISE_MS = 15_000;
/** The API's limit. */
const NAME_CHARS = 256;

export class Pane {
  #words;
  #meeting;
  #visitors;
  /** @type {"add" | "other" | null} One thing is done at a time, since each reads and writes the item. */
  #busy = null;
  /** @type {Problem | null} What went wrong with the user's last action. */
  #problem = null;
  /** @type {Problem | null} Why the list may be out of date. */
  #listProblem = null;
  #news = "";
  #timer = 0;

  /**
   * @param {import("./words.js").Words} words
   * @param {import("./meeting.js").Meeting} meeting
   * @param {import("./visitors.js").Visitors} visitors
   */
  constructor(words, meeting, visitors) {
    this.#words = words;
    this.#meeting = meeting;
    this.#visitors = visitors;
  }

  open() {
    this.#draw();
    byId("name").focus();
    this.#refresh(true);
  }

  /** @param {boolean} mayPrompt */
  async #refresh(mayPrompt) {
    this.#listProblem = await this.#visitors.load(mayPrompt).then(() => null, Problem.of);
    this.#settle();
  }

  /** Shows how things stand, and looks again later unless it takes the user to put them right. */
  #settle() {
    clearTimeout(this.#timer);
    const pending = this.#visitors.links?.some((link) => link.status === "pending");
    if (!this.#listProblem || this.#listProblem.kind === "server") {
      this.#timer = setTimeout(() => this.#refresh(false), pending ? WHILE_PENDING_MS : OTHERWISE_MS);
    }
    this.#draw();
  }

  /**
   * @param {"add" | "other"} kind
   * @param {() => Promise<void>} action
   */
  async #act(kind, action) {
    if (this.#busy) return;
    [this.#busy, this.#problem, this.#news] = [kind, null, ""];
    this.#draw();
    this.#problem = await action().then(() => null, Problem.of);
    this.#busy = null;
    if (!this.#problem) this.#listProblem = null;
    this.#settle();
  }

  /** @param {HTMLFormElement} form */
  async #add(form) {
    const fields = new FormData(form);
    const text = (/** @type {string} */ name) => String(fields.get(name)).replace(/\s+/g, " ").trim();
    const visitor = { name: text("name"), company: text("company") || null };
    const noted = await this.#visitors.add(visitor, fields.has("mention") ? this.#words.line : null);
    // The company stays, as the next visitor often comes from the same one.
    const name = /** @type {HTMLInputElement} */ (byId("name"));
    if (name.value === fields.get("name")) name.value = "";
    name.focus();
    this.#news = this.#words.added(visitor.name);
    if (!noted) throw new Problem("notNoted");
  }

  /** @param {Link} link */
  async #remove(link) {
    const noted = await this.#visitors.remove(link);
    byId("listed").focus();
    this.#news = this.#words.removed(link.visitor.name ?? link.visitor_id);
    if (!noted) throw new Problem("notNoted");
  }

  #draw() {
    const [words, { links }, { owner }] = [this.#words, this.#visitors, this.#meeting];
    const retry = h("button", { onclick: () => this.#refresh(true) }, words.retry);
    render(
      byId("app"),
      h(
        "header",
        {},
        h("h1", { class: "visually-hidden" }, words.title),
        h("p", {}, words.intro),
        owner && h("p", { class: "muted" }, words.onBehalf(owner)),
      ),
      this.#form(),
      h(
        "section",
        {},
        h("h2", { id: "listed", tabindex: -1 }, words.listed),
        this.#listProblem && warning(words, this.#listProblem, retry),
        !links && !this.#listProblem && h("p", { class: "muted" }, words.loading),
        links?.length === 0 && h("p", { class: "muted" }, words.nobody),
        h("ul", {}, ...(links ?? []).map((link) => this.#entry(link))),
      ),
    );
  }

  #form() {
    const words = this.#words;
    const onsubmit = (/** @type {SubmitEvent} */ event) => {
      event.preventDefault();
      this.#act("add", () => this.#add(/** @type {HTMLFormElement} */ (event.target)));
    };
    const field = { maxlength: NAME_CHARS, autocomplete: "off" };
    const isNew = this.#visitors.links && !this.#meeting.id;
    return h(
      "form",
      { onsubmit },
      h(
        "label",
        {},
        words.name,
        h("input", { ...field, id: "name", name: "name", required: true, pattern: ".*\\S.*" }),
      ),
      h("label", {}, words.company, h("input", { ...field, name: "company" })),
      h("label", { class: "choice" }, h("input", { type: "checkbox", name: "mention" }), words.mention),
      h(
        "button",
        { class: "primary", "aria-disabled": this.#busy && "true" },
        this.#busy === "add" ? words.adding : words.add,
      ),
      h("p", { class: "visually-hidden", role: "status" }, this.#news),
      isNew && h("p", { class: "muted small" }, words.willSave),
      this.#problem && warning(words, this.#problem),
    );
  }

  /** @param {Link} link */
  #entry(link) {
    const { status, reason, visitor, visitor_id: id } = link;
    const words = this.#words;
    const hasEnded = status === "failed" || status === "expired";
    // An expired link keeps the reason that it had while there was hope, and a linked one of a later look.
    const hasOwnWords = status === "linked" ? reason === "not_sent" : status !== "expired";
    const explanation = (hasOwnWords && words.explanations[reason ?? ""]) || words.explanations[status];
    /** @type {(label: string, action: () => Promise<void>, name?: string) => HTMLElement} */
    const button = (label, action, name) =>
      h(
        "button",
        { "aria-label": name, "aria-disabled": this.#busy && "true", onclick: () => this.#act("other", action) },
        label,
      );
    return h(
      "li",
      { class: `card ${status}`, "data-key": link.link_id },
      h("div", { class: "who" }, h("h3", {}, visitor.name ?? id), h("p", { class: "muted" }, visitor.company)),
      button(words.remove, () => this.#remove(link), words.removeWho(visitor.name ?? id)),
      h(
        "p",
        { class: "facts" },
        h("code", {}, id),
        h("span", { class: "status", role: "status" }, words.statuses[status]),
      ),
      link.occurrence && h("p", { class: "muted small" }, words.thisOccurrence),
      explanation && h("p", { class: "muted small" }, explanation),
      hasEnded && [
        h("p", { class: "muted small" }, `${words.reference} `, h("code", {}, link.requested_as)),
        button(words.retry, () => this.#visitors.link(id, visitor)),
      ],
    );
  }
}

/**
 * A problem in the user's language, and under it what support will ask for.
 * @param {import("./words.js").Words} words
 * @param {Problem} problem
 * @param {HTMLElement} [remedy]
 */
function warning(words, problem, remedy) {
  return h(
    "div",
    { class: "alert", role: "alert" },
    h("p", {}, words.problems[problem.kind]),
    problem.message && h("p", { class: "small" }, problem.message),
    problem.reference && h("p", { class: "small" }, `${words.reference} `, h("code", {}, problem.reference)),
    remedy,
  );
}
