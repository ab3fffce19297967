// A chart by group, with its legend: stacked bars, or lines for a value that cannot be added up.

import { h, svg } from "../../shared/dom.js";
import { number, stamp } from "../format.js";
import { breakDown } from "../groups.js";
import { frame, height, scale } from "./chart.js";

/** @typedef {import("../groups.js").Breakdown} Breakdown */
/** @typedef {import("../groups.js").Layer} Layer */
/** @typedef {{levels: number[], paths: string[]}} Drawing A path for each layer. */
/** @typedef {Breakdown & Drawing & {value: string, adds: boolean}} GroupPlot */

/** The share of its column that a bar fills. */
const BAR = 0.84;
/** Of the small groups, which share one colour, no more lines than this are drawn. */
const MOST_LINES = 40;

/**
 * @param {import("../types.js").Point[]} points
 * @param {string} value
 * @param {boolean} adds
 * @param {import("../slots.js").Range} range
 * @param {import("../grid.js").Grid} grid
 * @returns {GroupPlot}
 */
export function groupPlot(points, value, adds, range, grid) {
  const breakdown = breakDown(points, value, adds, range, grid);
  return { ...breakdown, ...(adds ? bars(breakdown) : lines(breakdown)), value, adds };
}

/**
 * Negative values, such as credits, stack downwards.
 * @param {Breakdown} breakdown
 * @returns {Drawing}
 */
function bars({ columns, layers }) {
  const [above, below] = [columns.map(() => 0), columns.map(() => 0)];
  const stacked = layers.map(({ values }) =>
    [...values].map(([column, value]) => {
      const edges = value < 0 ? below : above;
      edges[column] += value;
      return { ...columns[column], ends: [edges[column] - value, edges[column]] };
    }),
  );
  const levels = scale(Math.min(0, ...below), Math.max(0, ...above));
  const paths = stacked.map((layer) =>
    layer.map(({ x, width, ends }) => {
      const [left, right] = [-BAR, BAR].map((side) => Math.min(100, Math.max(0, x + (side * width) / 2)).toFixed(2));
      const [base, tip] = ends.map((end) => height(levels, end).toFixed(2));
      return `M${left} ${base}V${tip}H${right}V${base}z`;
    }),
  );
  return { levels, paths: paths.map((layer) => layer.join("")) };
}

/**
 * @param {Breakdown} breakdown
 * @returns {Drawing}
 */
function lines({ columns, layers }) {
  const levels = scale(Math.min(0, ...layers.map(({ low }) => low)), Math.max(0, ...layers.map(({ high }) => high)));
  /** @param {import("../groups.js").Group} group */
  const line = ({ values }) =>
    [...values].map(([column, value]) => {
      const at = `${columns[column].x.toFixed(2)} ${height(levels, value).toFixed(2)}`;
      return columns[column].joins && values.has(column - 1) ? `L${at}` : `M${at}h0`;
    });
  return { levels, paths: layers.map(({ members }) => members.slice(0, MOST_LINES).flatMap(line).join("")) };
}

/**
 * @param {string} name
 * @param {GroupPlot} plot
 * @param {string} zone
 * @returns {HTMLElement}
 */
export function groupChart(name, { columns, layers, levels, paths, value, adds }, zone) {
  /** @param {number} column */
  const read = (column) => {
    const { time, slots, isFinal } = columns[column];
    const when = [stamp(time, zone), slots > 1 && `mean of ${slots} slots`, !isFinal && "may be revised"];
    const present = layers.filter(({ values }) => values.has(column));
    return {
      when: when.filter(Boolean).join(", "),
      figures: present.map((layer) => ({ layer, figure: rounded(layer.values.get(column) ?? 0) })),
    };
  };
  const shapes = layers.map(({ colour }, i) =>
    svg("path", { class: `${adds ? "bars" : "line"} ${colour}`, d: paths[i] }),
  );
  return frame(`${name}, ${value} by group`, columns, levels, shapes.reverse(), {
    words(column) {
      const { when, figures } = read(column);
      return `${figures.map(({ layer, figure }) => `${layer.name} ${figure}`).join(", ") || "No rows"} at ${when}`;
    },
    card(column) {
      const { when, figures } = read(column);
      return [
        when,
        figures.length > 0
          ? figures.map(({ layer, figure }) => entry("div", layer, figure))
          : h("strong", {}, "No rows"),
      ];
    },
  });
}

/**
 * Each group with its sum over the period, or its least and greatest if the value cannot be added up.
 * @param {GroupPlot} plot
 * @returns {HTMLElement}
 */
export function legend({ layers, value, adds }) {
  /** @param {Layer} layer */
  const figure = ({ sum, low, high }) => (adds ? rounded(sum) : `${number(low)} to ${number(high)}`);
  return h(
    "ul",
    { class: "legend", "aria-label": `${adds ? "Sum" : "Range"} of ${value} in this period, by group` },
    layers.map((layer) => entry("li", layer, figure(layer))),
  );
}

/**
 * @param {"li" | "div"} tag
 * @param {Layer} layer
 * @param {string} figure
 */
function entry(tag, { name, colour }, figure) {
  const label = h("bdi", { title: name }, name);
  return h(tag, { class: "entry" }, h("span", { class: `chip ${colour}` }), label, h("strong", {}, figure));
}

/**
 * Without the noise that adding and dividing leave in the last digits.
 * @param {number} value
 */
function rounded(value) {
  return number(
    Number.isInteger(value) ? value : Number(Math.abs(value) < 1e4 ? value.toPrecision(6) : value.toFixed(2)),
  );
}
