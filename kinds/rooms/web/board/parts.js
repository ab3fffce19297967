// The small pieces that the views share.

import { h, svg } from "../shared/dom.js";
import { fromNow } from "./clock.js";
import { words } from "./words.js";

/** @typedef {import("./rooms.js").Room} Room */

const PAGE_SIZE = 50;

/** A screen in a public place has nothing by which a passer-by could leave it on another view. */
export const isKiosk = new URLSearchParams(location.search).has("kiosk");

/** Each state has a shape as well as a colour. */
const SIGNS = {
  free: "m7 12.5 3.5 3.5 6.5-7.5",
  busy: "M7 12h10",
  unknown: "M9 9.5a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1-1.5 1.9m0 3.25v.01",
};

/** @param {import("./rooms.js").State} state */
export function sign(state) {
  return svg(
    "svg",
    { class: "sign", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("circle", { cx: 12, cy: 12, r: 10.5 }),
    svg("path", { d: SIGNS[state] }),
  );
}

/**
 * The age of the oldest calendar that is still believed, or if none is, of the newest.
 * @param {Room[]} rooms
 * @param {number} now
 */
export function age(rooms, now) {
  /** @param {Room[]} some */
  const times = (some) => some.flatMap((room) => room.syncedAt ?? []);
  const believed = times(rooms.filter((room) => !room.doubt));
  const at = believed.length ? Math.min(...believed) : Math.max(...times(rooms));
  return Number.isFinite(at) ? words.updated(fromNow(Math.min(at, now), now)) : words.neverSynced;
}

/**
 * This page's address with some parameters changed. The language stays.
 * @param {Record<string, string | null>} changes
 */
export function address(changes) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url.pathname + url.search;
}

/**
 * A room's name, which leads to its door view.
 * @param {string} room
 * @param {string} name
 */
export function roomLink(room, name) {
  return isKiosk ? name : h("a", { href: address({ room, view: null, q: null, state: null }) }, name);
}

/** A list that can be searched, and is shown a page at a time. */
export class Finder {
  #changed;
  #page = 0;

  /**
   * @param {string} query
   * @param {() => void} changed
   */
  constructor(query, changed) {
    this.query = query;
    this.#changed = changed;
  }

  /** @param {string} label */
  field(label) {
    return h("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      autocomplete: "off",
      spellcheck: "false",
      value: this.query,
      oninput: (event) => {
        this.query = event.target.value;
        this.turnTo(0);
      },
    });
  }

  /**
   * The items in which every word of the query occurs.
   * @template T
   * @param {T[]} items
   * @param {(item: T) => (string | null)[]} texts
   * @param {(text: string, term: string) => boolean} occurs
   */
  search(items, texts, occurs = anywhere) {
    const terms = this.query.split(/\s+/).map(fold).filter(Boolean);
    return items.filter((item) => terms.every((term) => texts(item).some((text) => occurs(text ?? "", term))));
  }

  /** @param {number} page */
  turnTo(page) {
    this.#page = page;
    this.#changed();
    scrollTo(0, 0);
  }

  /**
   * The current page, and the buttons that turn it if there are others.
   * @template T
   * @param {T[]} items
   * @returns {[T[], HTMLElement | false]}
   */
  page(items) {
    const last = Math.max(0, Math.ceil(items.length / PAGE_SIZE) - 1);
    const page = Math.min(this.#page, last);
    const [from, to] = [page * PAGE_SIZE, Math.min((page + 1) * PAGE_SIZE, items.length)];
    /** @type {(label: string, to: number) => HTMLElement} A disabled button would lose the focus. */
    const button = (label, to) => {
      const exists = 0 <= to && to <= last;
      return h("button", { "aria-disabled": String(!exists), onclick: () => exists && this.turnTo(to) }, label);
    };
    const range = words.range(`${from + 1}–${to}`, items.length.toLocaleString(words.locale));
    const pager = h(
      "nav",
      { class: "pager card", "aria-label": words.pages },
      h("span", { class: "muted" }, range),
      button(words.previousPage, page - 1),
      button(words.nextPage, page + 1),
    );
    return [items.slice(from, to), last > 0 && pager];
  }
}

/**
 * @param {string} text
 * @param {string} term
 */
function anywhere(text, term) {
  return fold(text).includes(term);
}

/**
 * Floor 3F is not floor 13F.
 * @param {string} text
 * @param {string} term
 */
export function notMidNumber(text, term) {
  if (!/^\d/.test(term)) return anywhere(text, term);
  return [...text.matchAll(/\p{Nd}+/gu)].some((number) => fold(text.slice(number.index)).startsWith(term));
}

/**
 * Text without what people type differently: case, width, accents, spaces, hyphens, and katakana for hiragana.
 * @param {string} text
 */
function fold(text) {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]|[\s\p{Pd}\u2212ー]/gu, "")
    .replace(/[ァ-ヶ]/g, (kana) => String.fromCharCode(kana.charCodeAt(0) - 0x60));
}
