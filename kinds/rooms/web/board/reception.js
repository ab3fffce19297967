// Today's visitors, for the front desk: who is coming, when, to which room, and whom to call.

import { h } from "../shared/dom.js";
import { fromNow, HOUR } from "./clock.js";
import { Finder, roomLink } from "./parts.js";
import { roomName, span } from "./rooms.js";
import { words } from "./words.js";

/**
 * @typedef {object} Visit
 * @property {string} visitor_id
 * @property {string | null} name
 * @property {string | null} company
 * @property {string} room
 * @property {string} room_name
 * @property {string} booking_id
 * @property {string} start
 * @property {string} end
 * @property {boolean} all_day
 * @property {string | null} subject
 * @property {string | null} organizer
 */
/** @typedef {import("./clock.js").Moment} Moment */

/**
 * @param {() => void} redraw
 * @returns {(visits: Visit[], rooms: import("./rooms.js").Room[], moment: Moment) => HTMLElement}
 */
export function reception(redraw) {
  // Unlike the search for a room, this one stays out of the address, and so out of the browser's history.
  const finder = new Finder("", redraw);

  return (visits, rooms, moment) => {
    const unknown = new Set(rooms.filter((room) => room.doubt).map((room) => room.address));
    const found = finder.search(visits, (visit) => [visit.name, visit.company, visit.visitor_id]);
    // Those who have been and gone make way for those who are still to come.
    const isOver = (/** @type {Visit} */ visit) => Number(Date.parse(visit.end) <= moment.now);
    const [shown, pager] = finder.page(found.sort((a, b) => isOver(a) - isOver(b)));
    const people = new Set(visits.map((visit) => visit.visitor_id)).size;
    const headings = Object.values(words.columns).map((heading) => h("th", { scope: "col" }, heading));
    const rows = shown.map((visit) => row(visit, unknown.has(visit.room), moment));
    return h(
      "main",
      { class: "reception" },
      h("div", { class: "tools" }, finder.field(words.findVisitor), h("h2", {}, words.expectedToday(people))),
      unknown.size > 0 && h("p", { class: "notice" }, words.incomplete(unknown.size)),
      people > 0 && visits.every((visit) => !visit.name) && h("p", { class: "muted" }, words.noNames),
      rows.length
        ? h("table", { class: "card visitors" }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows))
        : h("p", { class: "card empty", role: "status" }, people ? words.noVisitorMatches : words.noVisitors),
      pager,
    );
  };
}

/**
 * @param {Visit} visit
 * @param {boolean} unsure Whether its room's bookings are unknown.
 * @param {Moment} moment
 */
function row(visit, unsure, moment) {
  const [start, end, { now }] = [Date.parse(visit.start), Date.parse(visit.end), moment];
  const phase = unsure ? "unsure" : end <= now ? "over" : start <= now ? "going" : "ahead";
  const status = phase === "ahead" && start - now <= HOUR ? fromNow(start, now) : words.phases[phase];
  /** @type {(name: string, main: string | null, detail: string | null) => HTMLElement} */
  const pair = (name, main, detail) =>
    h("td", { class: name }, h("p", {}, main ?? "—"), detail !== main && h("p", { class: "muted" }, detail));
  return h(
    "tr",
    { class: phase, "data-key": `${visit.booking_id} ${visit.visitor_id}` },
    h("td", { class: "time" }, span({ ...visit, start, end }, moment)),
    pair("who", visit.name, visit.company),
    h("td", { class: "id" }, h("code", {}, visit.visitor_id)),
    h("td", { class: "where" }, roomLink(visit.room, roomName(visit.room, visit.room_name))),
    pair("host", visit.organizer, visit.subject),
    h("td", { class: "phase" }, h("span", { class: "badge" }, status)),
  );
}
