// The room board: signs in, picks the view that the address asks for, and keeps drawing it.

import { route } from "../shared/api.js";
import { byId, h, render } from "../shared/dom.js";
import { Session } from "../shared/session.js";
import { door } from "./door.js";
import { Feed } from "./feed.js";
import { overview } from "./overview.js";
import { address, age, isKiosk } from "./parts.js";
import { reception } from "./reception.js";
import { readRoom } from "./rooms.js";
import { words } from "./words.js";

/** It divides a minute, so the clock turns on time. */
const REDRAW_MS = 5000;

const app = byId("app");
const tenant = decodeURIComponent(location.pathname.split("/")[2]);
const given = new URLSearchParams(location.search);
const doorOf = given.get("room");
const view = doorOf ? "door" : given.get("view") === "reception" ? "reception" : "rooms";
const session = new Session(`board.${tenant}`, localStorage);
const views = { rooms: overview(draw), reception: reception(draw) };

document.title = words.signIn.title;
const feed = await session.signIn(app, words.signIn, () => Feed.open(load));
feed.follow(draw);
tick();
stayAwake();
document.addEventListener("visibilitychange", stayAwake);

/**
 * Each view asks for no more than it shows, since a building may have a screen at every door.
 * @param {import("./feed.js").Period} period
 * @returns {Promise<import("./feed.js").Reply>}
 */
async function load(period) {
  const { api } = session;
  if (doorOf) {
    const reply = await api.get(route`/v1/tenants/${tenant}/rooms/${doorOf}/bookings`, period);
    return { ...reply, rooms: [reply] };
  }
  if (view === "rooms") return api.get(route`/v1/tenants/${tenant}/bookings`, period);
  const paths = [route`/v1/tenants/${tenant}/rooms`, route`/v1/tenants/${tenant}/visitors`];
  return Object.assign({}, ...(await Promise.all(paths.map((path) => api.get(path)))));
}

function tick() {
  setTimeout(tick, REDRAW_MS - (feed.clock.read().now % REDRAW_MS));
  draw();
}

function draw() {
  if (feed.error?.refused) {
    const again = !isKiosk && h("button", { class: "primary", onclick: () => session.signOut() }, words.signInAgain);
    render(app, h("main", { class: "sign-in card" }, h("p", { role: "alert" }, words.refused), again));
    return;
  }
  const moment = feed.clock.read();
  const rooms = feed.reply.rooms.map((room) => readRoom(room, moment, feed.outOfTouch));
  const { error } = feed;
  const trouble = error?.status ? `${words.failing} (${error.message})` : words.unreachable;
  const notice = error && h("p", { class: "notice", role: "alert" }, trouble);
  document.title = `${view === "door" ? rooms[0].name : words[view]} · ${tenant}`;
  if (view === "door") {
    render(app, door(rooms[0], moment, notice));
    return;
  }
  const { tag, name } = words.otherLanguage;
  render(
    app,
    h(
      "header",
      { class: "top" },
      h("h1", {}, h("img", { src: "/web/shared/icon.svg", alt: "" }), tenant),
      !isKiosk && h("nav", { class: "tabs" }, tab("rooms"), tab("reception")),
      h("p", { class: "age muted" }, age(rooms, moment.now)),
      h("p", { class: "clock" }, h("span", { class: "muted" }, moment.date), h("b", {}, moment.time(moment.now))),
    ),
    notice,
    view === "rooms" ? views.rooms(rooms, moment) : views.reception(feed.reply.visitors ?? [], rooms, moment),
    !isKiosk &&
      h(
        "footer",
        { class: "bottom" },
        h("span", { class: "muted" }, feed.reply.time_zone),
        h("a", { class: "language", href: address({ lang: tag }), lang: tag }, name),
        h("button", { onclick: () => session.signOut() }, words.signOut),
      ),
  );
}

/** @param {"rooms" | "reception"} name */
function tab(name) {
  const href = address({ view: name === "rooms" ? null : name, q: null, state: null });
  return h("a", { href, "aria-current": name === view && "page" }, words[name]);
}

/** A kiosk's screen must not go dark. The browser lets go of the lock whenever the page is hidden. */
function stayAwake() {
  const { wakeLock } = /** @type {{wakeLock?: {request(type: "screen"): Promise<unknown>}}} */ (navigator);
  // It is refused on a low battery, and the board works all the same.
  if (isKiosk && !document.hidden) wakeLock?.request("screen").catch(() => {});
}
