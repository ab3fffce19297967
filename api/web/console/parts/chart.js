// A line chart that breaks where slots are absent, in a frame that can be read with the pointer or the arrow keys.

import { h, svg } from "../../shared/dom.js";
import { number, stamp } from "../format.js";
import { offsetAt, startOf } from "../grid.js";
import { keep, redraw } from "../screen.js";

/** @typedef {import("../slots.js").Range} Range */
/** @typedef {import("../grid.js").Grid} Grid */
/** @typedef {import("../types.js").Point} Point */
/** @typedef {import("../../shared/dom.js").Leaf} Leaf */
/** @typedef {{time: number, x: number, width: number, joins: boolean}} Place `joins` if no column is absent before it. */
/** @typedef {Place & {low: number, high: number, sum: number, slots: number}} Column */
/**
 * What a chart says of the column at an index.
 * @typedef {object} Reader
 * @property {(column: number) => string} words For a screen reader.
 * @property {(column: number) => (Leaf | Leaf[])[]} card
 * @property {(column: number) => number} [dot] The value to mark.
 */
/** @typedef {{columns: Column[], levels: number[], line: string, band: string}} Plot */

/** More slots than this are drawn as their mean, within a band from the least to the greatest. */
const MOST_COLUMNS = 360;
const MOST_TICKS = 6;
const TICK_MINUTES = [1, 3, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880, 7200, 10_080, 21_600, 43_200];
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 });
const SCIENTIFIC = new Intl.NumberFormat("en", { notation: "scientific", maximumSignificantDigits: 3 });

/**
 * Gathers points into the columns of a chart. Coordinates are percentages.
 * @param {Point[]} points
 * @param {Range} range
 * @param {Grid} grid
 * @returns {(Place & {points: Point[]})[]}
 */
export function columnsOf(points, range, grid) {
  const span = range.to - range.from;
  const slots = slotsInAColumn(range, grid);
  const width = slots * grid.width;
  /** @type {(Place & {points: Point[]})[]} */
  const columns = [];
  for (const point of points) {
    const time = slots > 1 ? startOf({ ...grid, width }, Date.parse(point.slot)) : Date.parse(point.slot);
    const last = columns.at(-1);
    if (last?.time === time) last.points.push(point);
    else {
      const x = Math.min(100, Math.max(0, (100 * (time + width / 2 - range.from)) / span));
      const joins = !!last && time - last.time < 1.5 * width;
      columns.push({ time, x, width: (100 * width) / span, joins, points: [point] });
    }
  }
  return columns;
}

/**
 * @param {Range} range
 * @param {Grid} grid
 */
function slotsInAColumn({ from, to }, { width }) {
  return Math.max(1, Math.ceil(Math.round((to - from) / width) / MOST_COLUMNS));
}

/**
 * Does the arithmetic once for each load, rather than for each drawing.
 * @param {Point[]} points
 * @param {Range} range
 * @param {Grid} grid
 * @returns {Plot}
 */
export function plot(points, range, grid) {
  const valued = points.filter(({ value }) => value !== null);
  const columns = columnsOf(valued, range, grid).map(({ points, ...place }) => {
    const values = points.map(({ value }) => Number(value));
    const sum = values.reduce((sum, value) => sum + value);
    return { ...place, low: Math.min(...values), high: Math.max(...values), sum, slots: values.length };
  });
  const isBanded = slotsInAColumn(range, grid) > 1;
  const levels = scale(Math.min(0, ...columns.map(({ low }) => low)), Math.max(0, ...columns.map(({ high }) => high)));
  /** @type {(column: Column, value: number) => string} */
  const at = ({ x }, value) => `${x.toFixed(2)} ${height(levels, value).toFixed(2)}`;
  /** @type {Column[][]} */
  const runs = [];
  for (const column of columns) column.joins ? runs.at(-1)?.push(column) : runs.push([column]);
  // `h0` makes a dot of a slot that stands alone.
  const line = runs.map((run) => `M${run.map((column) => at(column, column.sum / column.slots)).join("L")}h0`);
  const band = runs.map((run) => {
    const lower = run.map((column) => at(column, isBanded ? column.low : 0)).reverse();
    return `M${[...run.map((column) => at(column, column.high)), ...lower].join("L")}z`;
  });
  return { columns, levels, line: line.join(""), band: band.join("") };
}

/**
 * Round values, evenly spaced, that take in `low` and `high`.
 * @param {number} low
 * @param {number} high
 * @returns {number[]}
 */
export function scale(low, high) {
  if (low === high) return [0, 1];
  const rough = (high - low) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * @param {number[]} levels
 * @param {number} value
 * @returns {number} From the top.
 */
export function height(levels, value) {
  const top = levels[levels.length - 1];
  return (100 * (top - value)) / (top - levels[0]);
}

/**
 * @param {string} name
 * @param {Plot} plot
 * @param {string} zone
 * @returns {HTMLElement}
 */
export function chart(name, { columns, levels, line, band }, zone) {
  const shapes = [svg("path", { class: "band", d: band }), svg("path", { class: "line", d: line })];
  return frame(name, columns, levels, shapes, {
    words: (column) => describe(columns[column], zone).join(" at "),
    card(column) {
      const [value, time] = describe(columns[column], zone);
      return [h("strong", {}, value), time];
    },
    dot: (column) => columns[column].sum / columns[column].slots,
  });
}

/**
 * The levels behind a chart's shapes, and the cursor over them.
 * @param {string} name
 * @param {Place[]} columns
 * @param {number[]} levels
 * @param {SVGElement[]} shapes
 * @param {Reader} reader
 * @returns {HTMLElement}
 */
export function frame(name, columns, levels, shapes, reader) {
  // A time, not an index, so that it stays on its slot as the chart moves on.
  const cursor = keep(`cursor ${name}`, () => ({ time: Number.NaN }));
  const index = columns.findIndex((column) => column.time === cursor.time);
  const current = index < 0 ? columns.length - 1 : index;
  /** @param {Place | undefined} column */
  const point = (column) => {
    cursor.time = column?.time ?? Number.NaN;
    redraw();
  };
  /** @param {PointerEvent & {currentTarget: Element}} event */
  const onpointermove = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    const x = (100 * (clientX - left)) / width;
    point(columns.reduce((best, column) => (Math.abs(column.x - x) < Math.abs(best.x - x) ? column : best)));
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: columns.length - 1 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    point(columns[target] ?? columns[current]);
  };
  const reading = columns.length > 0 && {
    role: "slider",
    tabindex: 0,
    "aria-label": `Values of ${name}`,
    "aria-valuemax": columns.length - 1,
    "aria-valuenow": current,
    "aria-valuetext": reader.words(current),
    onpointermove,
    onkeydown,
    onpointerleave: () => point(undefined),
    onblur: () => point(undefined),
  };
  return h(
    "div",
    { class: "plot", ...reading },
    columns.length > 0 &&
      levels.map((level) =>
        h("div", { class: "level", style: { top: `${height(levels, level)}%` } }, h("span", {}, short(level))),
      ),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, shapes),
    columns.length === 0 && h("p", { class: "blank" }, "No value is stored in this period."),
    index >= 0 && marker(columns[index].x, index, levels, reader),
  );
}

/**
 * @param {number} level
 * @returns {string}
 */
function short(level) {
  const size = Math.abs(level);
  return (size >= 1e15 || (size > 0 && size < 1e-3) ? SCIENTIFIC : COMPACT).format(level);
}

/**
 * @param {Column} column
 * @param {string} zone
 * @returns {[value: string, time: string]}
 */
function describe({ time, low, high, slots }, zone) {
  const value = low === high ? number(low) : `${number(low)} to ${number(high)}`;
  return [slots > 1 ? `${value} in ${slots} slots` : value, stamp(time, zone)];
}

/**
 * @param {number} x
 * @param {number} column
 * @param {number[]} levels
 * @param {Reader} reader
 */
function marker(x, column, levels, { card, dot }) {
  const style = { left: `${x}%`, "--y": `${dot ? height(levels, dot(column)) : 0}%` };
  const words = h("div", { class: x > 50 ? "card flipped" : "card" }, card(column));
  return h("div", { class: dot ? "marker dotted" : "marker", "data-key": "marker", style }, words);
}

/**
 * Round times of the tenant's day, to go under a chart.
 * @param {Range} range
 * @param {string} zone
 * @returns {HTMLElement}
 */
export function timeAxis({ from, to }, zone) {
  const step = 60_000 * (TICK_MINUTES.find((minutes) => (to - from) / minutes <= 60_000 * MOST_TICKS) ?? 86_400);
  const offset = offsetAt(from, zone);
  const ticks = [];
  for (let time = Math.ceil((from + offset) / step) * step - offset; time <= to; time += step) {
    // After a change of the clock, a tick of days may be an hour before its midnight.
    const [date, clock] = stamp(step >= 86_400_000 ? time + 7_200_000 : time, zone).split(" ");
    const text =
      step >= 86_400_000 || clock === "00:00:00" ? date.slice("2025-".length) : clock.slice(0, -":00".length);
    ticks.push(h("span", { style: { left: `${(100 * (time - from)) / (to - from)}%` } }, text));
  }
  return h("div", { class: "axis", "aria-hidden": "true" }, ticks);
}
