// The time as the server and the tenant have it. A kiosk's own clock and zone may be anything.

import { words } from "./words.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const relative = new Intl.RelativeTimeFormat(words.locale, { style: "short" });

export class Clock {
  #setTo;
  #setAt = { wall: Date.now(), steady: performance.now() };
  #formats;

  /** @param {{now: string, time_zone: string}} reply */
  constructor({ now, time_zone: timeZone }) {
    /** @param {Intl.DateTimeFormatOptions} options */
    const format = (options) => new Intl.DateTimeFormat(words.locale, { timeZone, hourCycle: "h23", ...options });
    this.#setTo = Date.parse(now);
    this.#formats = {
      time: format({ hour: "2-digit", minute: "2-digit" }),
      weekday: format({ weekday: "short" }),
      date: format({ weekday: "short", month: "long", day: "numeric" }),
    };
  }

  /** How long ago the clock was set. The steady clock stops while a device sleeps, and the other can be put back. */
  get age() {
    return Math.max(Date.now() - this.#setAt.wall, performance.now() - this.#setAt.steady);
  }

  /** @returns {Moment} */
  read() {
    const now = Math.round(this.#setTo + this.age);
    const dayStart = this.#midnight(now);
    const dayEnd = this.#midnight(dayStart + 1.5 * DAY);
    /** @param {number} at */
    const time = (at) => this.#formats.time.format(at);
    /** @param {number} at */
    const when = (at) => {
      if (at === dayEnd) return "24:00";
      if (dayStart <= at && at < dayEnd) return time(at);
      return `${this.#formats[Math.abs(at - now) < 6 * DAY ? "weekday" : "date"].format(at)} ${time(at)}`;
    };
    return { now, dayStart, dayEnd, date: this.#formats.date.format(now), time, when };
  }

  /** @param {number} at */
  #midnight(at) {
    const guess = at - this.#timeOfDay(at);
    // The guess is off on a day when the clocks change.
    const error = this.#timeOfDay(guess);
    return error > DAY / 2 ? guess + DAY - error : guess - error;
  }

  /** @param {number} at */
  #timeOfDay(at) {
    const [hour, minute] = this.#formats.time.format(at).split(":").map(Number);
    return hour * HOUR + minute * MINUTE + (at % MINUTE);
  }
}

/**
 * One reading of the clock, by which a whole page is drawn. Times are in milliseconds since 1970.
 * @typedef {object} Moment
 * @property {number} now
 * @property {number} dayStart
 * @property {number} dayEnd
 * @property {string} date
 * @property {(at: number) => string} time The time of day.
 * @property {(at: number) => string} when The same, with its day unless that is today.
 */

/**
 * "5 min ago" or "in 2 hr".
 * @param {number} at
 * @param {number} now
 */
export function fromNow(at, now) {
  const away = at - now;
  if (away <= 0 && away > -MINUTE) return words.justNow;
  if (Math.abs(away) < 2 * HOUR) return relative.format(Math.ceil(away / MINUTE), "minute");
  if (Math.abs(away) < 2 * DAY) return relative.format(Math.trunc(away / HOUR), "hour");
  return relative.format(Math.trunc(away / DAY), "day");
}
