// Where a series' slots begin: at multiples of their width, by UTC or by the clock of a time zone.

import { stamp } from "./format.js";

/** @typedef {{width: number, zone: string | null}} Grid The width is in milliseconds. A local day may be an hour off it. */

/**
 * @param {import("./types.js").Series} series
 * @returns {Grid}
 */
export function gridOf({ slot_seconds, day_zone }) {
  return { width: slot_seconds * 1000, zone: day_zone };
}

/**
 * How far a zone's clock is ahead of UTC, in milliseconds.
 * @param {number} time
 * @param {string} zone
 * @returns {number}
 */
export function offsetAt(time, zone) {
  return Date.parse(`${stamp(time, zone).replace(" ", "T")}Z`) - Math.floor(time / 1000) * 1000;
}

/**
 * The start of the slot that holds `time`.
 * @param {Grid} grid
 * @param {number} time
 * @returns {number}
 */
export function startOf({ width, zone }, time) {
  if (!zone) return Math.floor(time / width) * width;
  const offset = offsetAt(time, zone);
  const local = Math.floor((time + offset) / width) * width;
  // The clock may have changed since the slot began. Where it skipped midnight, the day began at the change.
  const start = local - offsetAt(local - offset, zone);
  return start + offsetAt(start, zone) < local ? local - offsetAt(start, zone) : start;
}
