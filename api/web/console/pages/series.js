// A tenant's series, each as a chart over a strip of its holes.

import { h } from "../../shared/dom.js";
import { amended } from "../address.js";
import { feed } from "../feed.js";
import { duration, iso, period, stamp } from "../format.js";
import { gridOf, startOf } from "../grid.js";
import { valueNames } from "../groups.js";
import { chart, plot, timeAxis } from "../parts/chart.js";
import { holeList, repairAll, strip, verdict } from "../parts/coverage.js";
import { groupChart, groupPlot, legend } from "../parts/group-chart.js";
import { lanesOf } from "../parts/lanes.js";
import { shortList } from "../parts/table.js";
import { chooseTenant } from "../parts/tenants.js";
import { empty, heading, loaded, note, panel, picker } from "../parts/widgets.js";
import { SPANS, spanFor, spansOf } from "../periods.js";
import { keep, redraw } from "../screen.js";
import { dueUntil, holes, points, slotsIn } from "../slots.js";

/** @typedef {import("../parts/coverage.js").Subject} Subject */
/** @typedef {import("../periods.js").Span} Span */
/** @typedef {{span: Span, end: number | null}} View With no `end`, it follows the present. */
/** @typedef {import("../parts/group-chart.js").GroupPlot} GroupPlot */

/** @type {import("../main.js").Draw} */
export function seriesPage(app, params) {
  const { tenant, control } = chooseTenant(app, (tenant) => tenant.series.length > 0);
  if (!tenant) {
    const who = params.tenant ? `${params.tenant} has no series` : "No tenant has a series";
    return [heading("Series", control), empty(`${who}. A series table in the config file adds one.`)];
  }
  const end = Date.parse(params.to ?? "") || null;
  // A link may give `from` instead of a span, and gets the shortest one that reaches back to it.
  const least = (end ?? app.now()) - Date.parse(params.from ?? "") || undefined;
  const asked = SPANS.find(({ name }) => name === params.span);
  const offered = SPANS.filter((span) => tenant.series.some((series) => spansOf(series).includes(span)));
  /** @param {import("../types.js").Series} series */
  const spanOf = (series) => spanFor(series, asked?.ms ?? least);
  const used = SPANS.filter((span) => tenant.series.some((series) => spanOf(series) === span));
  const current = asked && offered.includes(asked) ? asked : used.length === 1 ? used[0] : undefined;
  const { shown, search, more } = shortList("series", tenant.series, {
    step: 4,
    scope: tenant.tenant,
    words: (series) => [series.series, series.lane],
  });
  const zone = tenant.time_zone;
  const past = end && (used.length === 1 ? period(end - used[0].ms, end, zone) : `Until ${stamp(end, zone)}`);
  const when = past ? `${past}, ${zone}` : `Live, in ${zone} time`;
  const hasOwnSpans = new Set(tenant.series.map((series) => spanFor(series))).size > 1;
  const links = periodLinks(app.now(), { span: current ?? used[0], end }, current, offered, hasOwnSpans);
  return [
    heading("Series", control, search, h("span", { class: "aside muted" }, when), links),
    lanesOf(app, tenant.tenant, "slots"),
    shown.map((series) =>
      card({ app, target: { ...series, tenant: tenant.tenant }, zone }, { span: spanOf(series), end }, current),
    ),
    more,
  ];
}

/**
 * @param {number} now
 * @param {View} view The arrows step by its span.
 * @param {Span | undefined} current None while each series shows a span of its own.
 * @param {Span[]} offered
 * @param {boolean} hasOwnSpans Whether the series open on different spans.
 */
function periodLinks(now, { span: { ms: span }, end }, current, offered, hasOwnSpans) {
  /** @param {number} to */
  const endingAt = (to) =>
    amended({ span: current?.name, from: null, to: to < now - 60_000 ? iso(Math.floor(to / 60_000) * 60_000) : null });
  const lengths = offered.map(({ name }) =>
    h("a", { href: amended({ span: name }), "aria-current": name === current?.name && "true" }, name),
  );
  const auto =
    hasOwnSpans && h("a", { href: amended({ span: null, from: null }), "aria-current": !current && "true" }, "Auto");
  return h(
    "nav",
    { class: "period", "aria-label": "Period" },
    h("div", { class: "segments" }, auto, lengths),
    h(
      "div",
      { class: "segments" },
      h("a", { href: endingAt((end ?? now) - span), "aria-label": "Earlier" }, "‹"),
      h("a", { href: endingAt((end ?? now) + span), "aria-label": "Later" }, "›"),
      h("a", { href: endingAt(now), "aria-current": !end && "true" }, "Now"),
    ),
  );
}

/**
 * @param {Subject} subject
 * @param {View} view
 */
async function load({ app, target }, { span, end }) {
  const to = Math.min(end ?? Number.POSITIVE_INFINITY, dueUntil(target, app.now()));
  const grid = gridOf(target);
  // A span of local days reaches to the nearest midnight, however long they were.
  const range = { from: grid.zone ? startOf(grid, to - span.ms + grid.width / 2) : to - span.ms, to };
  // In this order, a slot that is stored between the two is drawn, and never both unmarked and absent.
  const absent = await holes(app.api, target, range);
  const stored = await points(app.api, target, range);
  const common = { range, absent, stored: stored.length };
  if (!target.grouped) return { ...common, plot: plot(stored, range, grid) };
  /** @type {Map<string, GroupPlot>} Each value's arithmetic is done once, when it is first shown. */
  const plots = new Map();
  /** @param {string} value */
  const plotOf = (value) => {
    const plot = plots.get(value) ?? groupPlot(stored, value, !target.no_sum.includes(value), range, grid);
    plots.set(value, plot);
    return plot;
  };
  return { ...common, values: valueNames(stored, target.total), plotOf };
}

/**
 * The chart of the chosen value, and what goes above it: the legend, and the choice if there is one.
 * @param {Subject} subject
 * @param {{values: string[], plotOf: (value: string) => GroupPlot}} data
 * @returns {[drawing: HTMLElement, key: HTMLElement]}
 */
function byGroup({ target, zone }, { values, plotOf }) {
  const choice = keep(`value ${target.tenant} ${target.series}`, () => ({ value: "" }));
  const plot = plotOf(values.includes(choice.value) ? choice.value : (values[0] ?? "value"));
  /** @param {string} value */
  const choose = (value) => {
    choice.value = value;
    redraw();
  };
  /** @type {[string, string][]} */
  const options = values.map((value) => [value, value]);
  const control = values.length > 1 && picker("Value", options, plot.value, choose);
  return [groupChart(target.series, plot, zone), h("div", { class: "breakdown" }, legend(plot), control)];
}

/**
 * @param {Subject} subject
 * @param {View} view
 * @param {Span | undefined} pageSpan A card names its own span if that is another.
 */
function card(subject, view, pageSpan) {
  const { target, zone } = subject;
  /**
   * A long span is costly to read, so it is read seldom, unless a repair is there to be watched.
   * @param {Awaited<ReturnType<typeof load>>} data
   */
  const every = ({ absent, stored }) =>
    slotsIn(absent.filter((hole) => hole.state === "pending")) > 2 ? 2000 + stored / 2 : 4000 + stored * 3;
  const key = `series ${target.tenant} ${target.series} ${view.span.name} ${view.end}`;
  const data = feed(key, every, () => load(subject, view));
  const known = data.value?.absent;
  const body = loaded(data, (value) => {
    const { range, absent, stored } = value;
    const [drawing, key] = "plot" in value ? [chart(target.series, value.plot, zone)] : byGroup(subject, value);
    return [
      key,
      h("figure", {}, drawing, strip(subject, absent, range), timeAxis(range, zone)),
      holeList(subject, absent, stored),
    ];
  });
  const pace = `every ${duration(target.slot_seconds)}${view.span === pageSpan ? "" : `, over ${view.span.name}`}`;
  return panel(
    target.series,
    [note(pace), known && verdict(known), known && repairAll(subject, known)],
    h("div", { class: "series" }, body),
  );
}
