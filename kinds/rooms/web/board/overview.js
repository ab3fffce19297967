// All rooms at a glance: what is on now, what comes next, and the day's timeline.

import { h } from "../shared/dom.js";
import { address, age, Finder, isKiosk, notMidNumber, roomLink, sign } from "./parts.js";
import { outlook, remarks, span, title } from "./rooms.js";
import { Timeline } from "./timeline.js";
import { words } from "./words.js";

/** @typedef {import("./clock.js").Moment} Moment */
/** @typedef {import("./rooms.js").Room} Room */

const FILTERS = /** @type {const} */ (["all", "free", "busy", "unknown"]);
/** "Room 9" comes before "Room 10". */
const names = new Intl.Collator(words.locale, { numeric: true });

/**
 * @param {() => void} redraw
 * @returns {(rooms: Room[], moment: Moment) => HTMLElement}
 */
export function overview(redraw) {
  const given = new URLSearchParams(location.search);
  let filter = FILTERS.find((state) => state === given.get("state")) ?? "all";
  // The choice is kept in the address, so that a screen can be set up for one floor.
  const finder = new Finder(given.get("q") ?? "", () => {
    history.replaceState(null, "", address({ q: finder.query, state: filter === "all" ? null : filter }));
    redraw();
  });

  return (rooms, moment) => {
    if (rooms.length === 0) return h("main", {}, h("p", { class: "card empty" }, words.noRooms));
    const found = finder.search(rooms, (room) => [room.name, room.address.split("@")[0]], notMidNumber);
    /** @param {typeof filter} state */
    const those = (state) => found.filter((room) => state === "all" || room.state === state);
    const [shown, pager] = finder.page(those(filter).sort((a, b) => names.compare(a.name, b.name)));
    const filters = FILTERS.map((state) => {
      const onclick = () => {
        filter = state;
        finder.turnTo(0);
      };
      const count = h("b", {}, those(state).length.toLocaleString(words.locale));
      return h("button", { "aria-pressed": String(state === filter), onclick }, words.states[state], " ", count);
    });
    return h(
      "main",
      {},
      !isKiosk &&
        h(
          "div",
          { class: "tools" },
          finder.field(words.findRoom),
          h("div", { class: "filters", role: "group", "aria-label": words.show }, filters),
        ),
      shown.length ? list(shown, moment) : h("p", { class: "card empty", role: "status" }, words.noRoomMatches),
      pager,
    );
  };
}

/**
 * @param {Room[]} rooms
 * @param {Moment} moment
 */
function list(rooms, moment) {
  const timeline = new Timeline(moment);
  const headings = [words.room, words.now, words.next].map((heading) => h("span", {}, heading));
  return h(
    "section",
    { class: "card rooms" },
    h("div", { class: "headings", "aria-hidden": "true" }, headings, timeline.scale()),
    h(
      "ul",
      {},
      rooms.map((room) =>
        h(
          "li",
          { class: `room ${room.state}`, "data-key": room.address },
          h(
            "div",
            { class: "identity" },
            h("h2", {}, roomLink(room.address, room.name)),
            h("span", { class: "badge" }, sign(room.state), words.states[room.state]),
          ),
          present(room, moment),
          coming(room, moment),
          timeline.strip(room),
        ),
      ),
    ),
  );
}

/**
 * @param {Room} room
 * @param {Moment} moment
 */
function present(room, moment) {
  if (room.doubt) return cell("now", room.doubt, age([room], moment.now));
  if (!room.current) return cell("now", words.free(outlook(room, moment)));
  return cell("now", title(room.current), [span(room.current, moment), ...remarks(room.current)].join(" · "));
}

/**
 * @param {Room} room
 * @param {Moment} moment
 */
function coming({ next, doubt }, moment) {
  if (!next) return h("div", { class: "cell next none muted" }, !doubt && words.nothingMore);
  return cell("next", title(next), [span(next, moment), ...remarks(next)].join(" · "));
}

/**
 * @param {"now" | "next"} column
 * @param {string} main
 * @param {string} [detail]
 */
function cell(column, main, detail) {
  return h(
    "div",
    { class: `cell ${column}` },
    h("span", { class: "label" }, words[column]),
    h("p", { title: main }, main),
    detail && h("p", { class: "muted", title: detail }, detail),
  );
}
