// What can go wrong, sorted by what the organizer can do about it.

import { ApiError } from "../shared/api.js";

export class Problem extends Error {
  /**
   * @param {keyof import("./words.js").Words["problems"]} kind
   * @param {any} [cause] An error of ours, of Office's or of MSAL's.
   */
  constructor(kind, cause) {
    super([cause?.code, cause?.message].filter(Boolean).join(": "));
    this.kind = kind;
    /** What an operator can trace. */
    this.reference = cause instanceof ApiError ? cause.correlationId : undefined;
  }

  /** @param {unknown} error */
  static of(error) {
    if (error instanceof Problem) return error;
    if (!(error instanceof ApiError)) return new Problem("outlook", error);
    return new Problem(error.refused ? "refused" : error.status === 400 ? "invalid" : "server", error);
  }
}
