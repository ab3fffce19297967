// A series' values and holes, and queueing its slots: the API's pages, put together.

import { route } from "../shared/api.js";
import { duration, iso } from "./format.js";
import { gridOf, startOf } from "./grid.js";

/** @typedef {import("../shared/api.js").Api} Api */
/** @typedef {import("./types.js").Series & {tenant: string}} Target */
/** @typedef {{from: number, to: number}} Range In milliseconds. It selects the slots that start in it. */
/** @typedef {import("./types.js").Gap["state"] | "early"} HoleState `early` is before the series' start. */
/** @typedef {Range & {slots: number, state: HoleState}} Hole */
/**
 * @typedef {object} Queued
 * @property {number} queued
 * @property {number} stored
 * @property {boolean} exact If not, `queued` is an upper bound.
 * @property {Record<string, number>} seconds For each budget that has a rate.
 * @property {boolean} isExhausted Whether live slots take all of some rate.
 * @property {string} id
 */

const LARGEST_PAGE = 10_000;

/** @param {Target} target */
function path({ tenant, series }) {
  return route`/v1/tenants/${tenant}/series/${series}`;
}

/**
 * Has the API read two times as people write them, so that they mean what they do on the command line.
 * @param {Api} api
 * @param {Target} target
 * @param {string} from
 * @param {string} to
 * @returns {Promise<Range>}
 */
export async function understand(api, target, from, to) {
  // With `overwrite`, a dry run does not read the store.
  const reply = await api.post(`${path(target)}/backfill`, { from, to, overwrite: true, dry_run: true });
  return { from: Date.parse(reply.from), to: Date.parse(reply.to) };
}

/**
 * Where the slots end that can have been collected by `now`.
 * @param {Target} target
 * @param {number} now
 * @returns {number}
 */
export function dueUntil(target, now) {
  return startOf(gridOf(target), now - target.settle_seconds * 1000);
}

/**
 * @param {Api} api
 * @param {Target} target
 * @param {Range} range
 * @returns {Promise<import("./types.js").Point[]>}
 */
export async function points(api, target, range) {
  const all = [];
  for (let from = iso(range.from); from; ) {
    const page = await api.get(path(target), { from, to: iso(range.to), limit: LARGEST_PAGE });
    all.push(...page.points);
    from = page.next;
  }
  return all;
}

/**
 * @param {Api} api
 * @param {Target} target
 * @param {Range} range
 * @returns {Promise<Hole[]>}
 */
export async function holes(api, target, range) {
  /** @type {Hole[]} */
  const all = [];
  /** @type {(from: number, to: number, state: HoleState) => void} */
  const add = (from, to, state) => {
    if (from >= to) return;
    // Local days are an hour longer or shorter when the clock changes.
    const whole = target.day_zone ? Math.round : Math.ceil;
    const [last, slots] = [all.at(-1), Math.max(1, whole((to - from) / 1000 / target.slot_seconds))];
    // The end of a page cuts a long hole in two.
    if (last?.to === from && last.state === state) Object.assign(last, { to, slots: last.slots + slots });
    else all.push({ from, to, state, slots });
  };
  for (let next = iso(range.from); next; ) {
    const page = await api.get(`${path(target)}/gaps`, { from: next, to: iso(range.to) });
    for (const gap of page.gaps) {
      const [from, to] = [Date.parse(gap.from), Date.parse(gap.to)];
      const start = gap.state === "missing" && page.start ? Date.parse(page.start) : from;
      add(from, Math.min(start, to), "early");
      add(Math.max(start, from), to, gap.state);
    }
    next = page.next;
  }
  return all;
}

/**
 * @param {Hole[]} holes
 * @returns {number}
 */
export function slotsIn(holes) {
  return holes.reduce((sum, hole) => sum + hole.slots, 0);
}

/**
 * Queues the missing slots of a range in each series, all under one correlation ID.
 * @param {Api} api
 * @param {Target[]} targets
 * @param {Range} range
 * @param {{overwrite?: boolean, dry_run?: boolean}} [options]
 * @returns {Promise<Queued>}
 */
export async function backfill(api, targets, range, options) {
  /** @type {Queued} */
  const total = { queued: 0, stored: 0, exact: true, seconds: {}, isExhausted: false, id: "" };
  for (const target of targets) {
    const body = { from: iso(range.from), to: iso(range.to), ...options };
    const { estimate, ...reply } = await api.post(`${path(target)}/backfill`, body, total.id);
    total.queued += reply.queued;
    total.stored += reply.already_stored;
    total.exact &&= reply.exact;
    total.isExhausted ||= estimate.exhausted.length > 0;
    total.id = reply.correlation_id;
    for (const [budget, seconds] of Object.entries(estimate.seconds)) {
      // The work that is ahead counts once.
      const ahead = estimate.seconds_ahead[budget] ?? 0;
      total.seconds[budget] = (total.seconds[budget] ?? ahead) + seconds - ahead;
    }
  }
  return total;
}

/**
 * Budgets are spent side by side, so the slowest decides.
 * @param {Queued} plan
 * @returns {string}
 */
export function timeNeeded({ seconds, isExhausted }) {
  if (isExhausted) return "It may never end, since live slots take all of the configured rate";
  const times = Object.values(seconds);
  if (times.length === 0) return "As fast as the upstream allows, since no rate is configured";
  return `About ${duration(Math.max(1, ...times))} at the configured rate, beside the other work`;
}
