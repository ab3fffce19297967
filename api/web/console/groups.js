// The arithmetic of a chart by group: one value of a series' rows, as a layer for each group.

import { columnsOf } from "./parts/chart.js";

/** @typedef {import("./types.js").Point} Point */
/** @typedef {import("./types.js").Row} Row */
/** @typedef {{name: string, sum: number, low: number, high: number, values: Map<number, number>}} Group By column. */
/** @typedef {Group & {colour: string, members: Group[]}} Layer One group, or all the small ones. */
/** @typedef {import("./parts/chart.js").Place & {slots: number, isFinal: boolean}} Column */
/** @typedef {{columns: Column[], layers: Layer[]}} Breakdown */

/** As many as there are colours. */
const MOST_LAYERS = 7;

/**
 * The names of the rows' values, with the series' total first.
 * @param {Point[]} points
 * @param {string | null} total
 * @returns {string[]}
 */
export function valueNames(points, total) {
  const names = new Set(points.flatMap(({ rows = [] }) => rows.flatMap((row) => Object.keys(row.values))));
  return [...(total ? [total] : []), ...[...names].filter((name) => name !== total).sort()];
}

/**
 * A column of several slots holds their mean. A group that a slot lacks counts as 0 only if the value can be added.
 * @param {Point[]} points
 * @param {string} value
 * @param {boolean} adds
 * @param {import("./slots.js").Range} range
 * @param {import("./grid.js").Grid} grid
 * @returns {Breakdown}
 */
export function breakDown(points, value, adds, range, grid) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  const columns = columnsOf(points, range, grid).map(({ points, ...place }, column) => {
    /** @type {Map<Group, number[]>} */
    const readings = new Map();
    for (const { labels, values } of points.flatMap(({ rows = [] }) => rows)) {
      const reading = values[value];
      if (typeof reading !== "number") continue;
      const key = JSON.stringify(Object.entries(labels).sort());
      const group = groups.get(key) ?? { name: nameOf(labels), sum: 0, low: reading, high: reading, values: new Map() };
      groups.set(key, group);
      Object.assign(group, { low: Math.min(group.low, reading), high: Math.max(group.high, reading) });
      group.sum += reading;
      readings.set(group, [...(readings.get(group) ?? []), reading]);
    }
    for (const [group, all] of readings) {
      group.values.set(column, all.reduce((sum, one) => sum + one) / (adds ? points.length : all.length));
    }
    return { ...place, slots: points.length, isFinal: points.every((point) => point.final !== false) };
  });
  return { columns, layers: fold([...groups.values()], adds) };
}

/**
 * @param {Row["labels"]} labels
 * @returns {string}
 */
function nameOf(labels) {
  const names = Object.keys(labels).sort();
  return names.map((name) => labels[name] || `no ${name}`).join(" · ") || "all";
}

/**
 * The largest groups, and then the rest as one.
 * @param {Group[]} groups
 * @param {boolean} adds
 * @returns {Layer[]}
 */
function fold(groups, adds) {
  /** @param {Group} group */
  const size = ({ sum, low, high }) => (adds ? Math.abs(sum) : Math.max(-low, high));
  groups.sort((a, b) => size(b) - size(a));
  const [large, small] = [groups.slice(0, MOST_LAYERS), groups.slice(MOST_LAYERS)];
  // Colours go by name, so that they stay put when one group overtakes another.
  const byName = [...large].sort((a, b) => a.name.localeCompare(b.name));
  const layers = large.map((group) => ({ ...group, colour: `group-${byName.indexOf(group)}`, members: [group] }));
  if (small.length === 0) return layers;
  const other = { ...small[0], name: `other (${small.length})`, sum: 0, values: new Map() };
  for (const { sum, low, high, values } of small) {
    Object.assign(other, { sum: other.sum + sum, low: Math.min(other.low, low), high: Math.max(other.high, high) });
    if (adds) for (const [column, value] of values) other.values.set(column, (other.values.get(column) ?? 0) + value);
  }
  return [...layers, { ...other, colour: "group-other", members: small }];
}
