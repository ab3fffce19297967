// The lengths of time that a chart can show, and which of them suit a series.

/** @typedef {import("./types.js").Series} Series */
/** @typedef {{name: string, ms: number}} Span */

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
/** @type {Span[]} */
export const SPANS = [
  { name: "15m", ms: HOUR / 4 },
  { name: "1h", ms: HOUR },
  { name: "6h", ms: 6 * HOUR },
  { name: "24h", ms: DAY },
  { name: "7d", ms: 7 * DAY },
  { name: "30d", ms: 30 * DAY },
  { name: "90d", ms: 90 * DAY },
  { name: "360d", ms: 360 * DAY },
];
/** A span suits a series if it holds a sensible number of slots: a week of five-second ones is the most. */
const [FEWEST_SLOTS, MOST_SLOTS] = [12, 125_000];
/** Slots with rows are many times larger. */
const MOST_GROUPED_SLOTS = 20_000;
/** A series opens on the shortest span that holds this many. */
const OPENING_SLOTS = 30;

/**
 * @param {Series} series
 * @returns {Span[]} Never empty.
 */
export function spansOf({ slot_seconds, grouped }) {
  const [least, most] = [FEWEST_SLOTS, grouped ? MOST_GROUPED_SLOTS : MOST_SLOTS].map((n) => n * slot_seconds * 1000);
  const fitting = SPANS.filter(({ ms }) => ms >= least && ms <= most);
  return fitting.length > 0 ? fitting : SPANS.slice(-1);
}

/**
 * The shortest span that suits a series and is at least `wanted` milliseconds, or else the longest that suits it.
 * @param {Series} series
 * @param {number} [wanted]
 * @returns {Span}
 */
export function spanFor(series, wanted = OPENING_SLOTS * series.slot_seconds * 1000) {
  const spans = spansOf(series);
  return spans.find(({ ms }) => ms >= wanted) ?? spans[spans.length - 1];
}
