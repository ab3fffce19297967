// A series' holes: the strip under its chart, and the same as a list. Either repairs a hole with a click.

import { h } from "../../shared/dom.js";
import { count, number, period } from "../format.js";
import { backfill, slotsIn, timeNeeded } from "../slots.js";
import { actionButton, confirmed } from "./actions.js";
import { shortList, table } from "./table.js";
import { badge } from "./widgets.js";

/** @typedef {import("../slots.js").Hole} Hole */
/** @typedef {import("../slots.js").Range} Range */
/** @typedef {{app: import("../app.js").App, target: import("../slots.js").Target, zone: string}} Subject */

/** The gravest first. Each has a pattern of its own in the strip. */
const STATES = /** @type {const} */ ({
  dead: { text: "Dead", meaning: "Its job is among the dead letters" },
  abandoned: { text: "Abandoned", meaning: "Discarded, or too old for unasked repair or for the upstream" },
  missing: { text: "Missing", meaning: "Nothing is known to be fetching it" },
  pending: { text: "Pending", meaning: "It is wanted, and will be fetched" },
  early: { text: "Before the start", meaning: "Collected only on request" },
});
const GRAVEST_FIRST = /** @type {(keyof typeof STATES)[]} */ (Object.keys(STATES));

/** A repair of more slots than this asks first, since it spends the upstream's allowance. */
const UNASKED_UP_TO = 1000;
/** Holes narrower and closer together than this share of the strip could not be told apart, so they become one. */
const FINEST = 1 / 150;

/** @param {Hole} hole */
const isFault = ({ state }) => state !== "pending" && state !== "early";

/**
 * @param {Hole[]} holes
 * @returns {HTMLElement}
 */
export function verdict(holes) {
  const [lost, pending] = [holes.filter(isFault), holes.filter(({ state }) => state === "pending")].map(slotsIn);
  if (lost) return badge("bad", `${count(lost, "slot")} absent`);
  // The newest slot or two are always on their way.
  return pending > 2 ? badge("warn", `${number(pending)} slots pending`) : badge("good", "No holes");
}

/**
 * @param {Subject} subject
 * @param {Hole[]} holes
 * @param {Range} range
 * @returns {HTMLElement}
 */
export function strip(subject, holes, range) {
  const span = range.to - range.from;
  const marks = cluster(holes, span * FINEST).map((hole) => {
    const [left, right] = [hole.from, Math.min(hole.to, range.to)].map((time) => (100 * (time - range.from)) / span);
    const words = `${STATES[hole.state].text}: ${count(hole.slots, "slot")}, ${period(hole.from, hole.to, subject.zone)}`;
    const props = {
      class: `hole ${hole.state}`,
      style: { "--left": `${left}%`, width: `${right - left}%` },
      "data-key": hole.from,
    };
    // The keyboard has the list below, and is spared a stop for each mark.
    const button = repairButton(subject, "", hole, { ...props, tabindex: -1, title: `${words}. Click to repair.` });
    return button || h("span", { ...props, title: words });
  });
  return h("div", { class: "strip", role: "group", "aria-label": "Coverage" }, marks);
}

/**
 * @param {Hole[]} holes
 * @param {number} finest In milliseconds.
 * @returns {Hole[]}
 */
function cluster(holes, finest) {
  /** @type {Hole[]} */
  const clusters = [];
  for (const hole of holes) {
    const last = clusters.at(-1);
    if (last && hole.to - last.from < finest) {
      const state = GRAVEST_FIRST.find((state) => state === last.state || state === hole.state);
      Object.assign(last, { to: hole.to, slots: last.slots + hole.slots, state });
    } else clusters.push({ ...hole });
  }
  return clusters;
}

/**
 * The key to the strip, which opens into a list.
 * @param {Subject} subject
 * @param {Hole[]} holes
 * @param {number} stored
 * @returns {HTMLElement}
 */
export function holeList(subject, holes, stored) {
  const { app, target, zone } = subject;
  const keys = GRAVEST_FIRST.map((state) => {
    const slots = slotsIn(holes.filter((hole) => hole.state === state));
    return slots > 0 && key(state, `${number(slots)} ${STATES[state].text.toLowerCase()}`);
  });
  const { shown, more } = shortList("holes", [...holes].reverse(), { step: 10, scope: target.series });
  const rows = table(
    [
      { title: "Period", kind: "lead", cell: (hole) => period(hole.from, hole.to, zone) },
      { title: "State", cell: (hole) => key(hole.state, STATES[hole.state].text) },
      { title: "Meaning", kind: "wide", cell: (hole) => h("span", { class: "muted" }, STATES[hole.state].meaning) },
      { title: "Slots", kind: "figure", cell: (hole) => number(hole.slots) },
      app.canOperate && { title: "Actions", kind: "actions", cell: (hole) => repairButton(subject, "Repair", hole) },
    ],
    shown,
    (hole) => String(hole.to),
  );
  const summary = h("summary", {}, key("stored", `${number(stored)} stored`), keys, h("span", { class: "opener" }));
  return h("details", { class: "holes" }, summary, rows ?? h("p", { class: "empty" }, "Every slot is stored."), more);
}

/**
 * @param {string} state
 * @param {string} text
 */
function key(state, text) {
  return h("span", { class: "key" }, h("span", { class: `swatch ${state}` }), text);
}

/**
 * One button for everything from the first fault to the last.
 * @param {Subject} subject
 * @param {Hole[]} holes
 * @returns {HTMLElement | false}
 */
export function repairAll(subject, holes) {
  const faults = holes.filter(isFault);
  if (faults.length === 0) return false;
  const [{ from, state }, { to }] = [faults[0], faults[faults.length - 1]];
  const slots = slotsIn(holes.filter((hole) => hole.from >= from && hole.to <= to));
  return repairButton(subject, "Repair all", { from, to, state, slots });
}

/**
 * @param {Subject} subject
 * @param {string} text
 * @param {Hole} hole
 * @param {import("../../shared/dom.js").Props} [props]
 * @returns {HTMLElement | false}
 */
function repairButton({ app, target, zone }, text, hole, props) {
  if (!app.canOperate || hole.state === "pending") return false;
  const repair = async () => {
    if (hole.slots > UNASKED_UP_TO) {
      const plan = await backfill(app.api, [target], hole, { dry_run: true });
      const question = `Queue ${count(plan.queued, "slot")} of ${target.series}?`;
      if (!(await confirmed(question, `${timeNeeded(plan)}.`, "Queue", "primary"))) return undefined;
    }
    const { queued, id } = await backfill(app.api, [target], hole);
    return { text: `Queued ${count(queued, "slot")} of ${target.series}.`, id };
  };
  return actionButton(
    text,
    `${text || "Repair"}: ${target.series}, ${period(hole.from, hole.to, zone)}`,
    repair,
    props,
  );
}
