// The first page: whether all is well, every lane, and the processes that are running.

import { h } from "../../shared/dom.js";
import { href } from "../address.js";
import { duration, number } from "../format.js";
import { laneTable } from "../parts/lanes.js";
import { shortList, table } from "../parts/table.js";
import { empty, glyph, heading, panel } from "../parts/widgets.js";

/** @typedef {import("../app.js").App} App */
/** @typedef {import("../types.js").Status} Status */

const LANES_AT_A_TIME = 25;
const WORST_FIRST = ["failing", "unserved", "unknown", "throttled", "paused", "running"];

/** @type {import("../main.js").Draw} */
export function overviewPage(app) {
  const status = app.status.value;
  if (!status) return null;
  // With the store down, the status has nothing but that problem. Its zeros would be lies.
  const isKnown = status.lanes.length > 0 || status.problems.length === 0 || app.tenants.length === 0;
  return [
    heading("Lanes"),
    isKnown && summary(app, status),
    problems(status),
    isKnown && lanes(app, status),
    processes(app, status),
  ];
}

/**
 * @param {App} app
 * @param {Status} status
 */
function summary(app, { lanes, dead_letters: dead }) {
  const running = lanes.filter((lane) => lane.state === "running").length;
  const lags = lanes.flatMap((lane) => lane.lag_seconds ?? []);
  const waiting = lanes.reduce((sum, lane) => sum + (lane.depth ?? 0) + (lane.backfill_depth ?? 0), 0);
  /** @type {[string, import("../../shared/dom.js").Child][]} */
  const tiles = [
    ["Lanes running", [number(running), h("small", {}, ` of ${number(lanes.length)}`)]],
    ["Longest lag", lags.length > 0 ? duration(Math.max(...lags)) : "–"],
    ["Jobs waiting", lanes.some((lane) => lane.depth === null) ? "–" : number(waiting)],
    ["Dead letters", dead && app.canOperate ? h("a", { href: href("dead") }, number(dead)) : number(dead)],
  ];
  const tile = tiles.map(([term, value]) => h("div", { class: "card" }, h("dt", {}, term), h("dd", {}, value)));
  return h("dl", { class: "tiles" }, tile);
}

/** @param {Status} status */
function problems({ problems }) {
  if (problems.length === 0) return null;
  const { shown, more } = shortList("problems", problems, { step: 5 });
  const items = shown.map(({ tenant, message }) =>
    h("li", {}, glyph("bad"), h("p", {}, tenant && h("strong", {}, `${tenant} `), message)),
  );
  return panel(
    "Problems",
    h("span", { class: "tally" }, number(problems.length)),
    h("ul", { class: "problems" }, items),
    more,
  );
}

/**
 * @param {App} app
 * @param {Status} status
 */
function lanes(app, status) {
  const all = [...status.lanes];
  // While all fit, none moves from under the pointer. Once some are out of sight, those must be the sound ones.
  if (all.length > LANES_AT_A_TIME) all.sort((a, b) => WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state));
  const { shown, search, more } = shortList("lanes", all, {
    step: LANES_AT_A_TIME,
    words: (lane) => [lane.tenant, lane.lane, lane.state],
  });
  const body = laneTable(app, shown) ?? (all.length === 0 && empty("No lanes yet. Add a tenant to the config file."));
  return panel("Every tenant", search, h("div", { class: "lanes" }, body), more);
}

/**
 * One row for each service and version, so that an upgrade can be watched.
 * @param {App} app
 * @param {Status} status
 */
function processes(app, { processes }) {
  /** @type {Map<string, import("../types.js").Process & {replicas: number}>} */
  const newest = new Map();
  for (const process of [...processes].sort((a, b) => Date.parse(a.started_at) - Date.parse(b.started_at))) {
    const key = `${process.service} ${process.version}`;
    newest.set(key, { ...process, replicas: (newest.get(key)?.replicas ?? 0) + 1 });
  }
  const rows = table(
    [
      { title: "Service", kind: "lead", cell: (row) => row.service },
      { title: "Version", cell: (row) => row.version },
      { title: "Replicas", kind: "figure", cell: (row) => row.replicas },
      { title: "Last start", kind: "figure", cell: (row) => app.ago(row.started_at) },
    ],
    [...newest.values()].sort((a, b) => a.service.localeCompare(b.service)),
    (row) => `${row.service} ${row.version}`,
  );
  return rows && panel("Processes", null, rows);
}
