// A meeting's visitors: lists, adds and removes them, in Paceline and on the Outlook item.

import { Api, ApiError, route } from "../shared/api.js";
import { Problem } from "./problem.js";
import { languages } from "./words.js";

/** @typedef {{name: string | null, company: string | null}} Visitor */
/**
 * @typedef {object} Link
 * @property {string} link_id
 * @property {"pending" | "linked" | "failed" | "expired"} status
 * @property {string | null} reason
 * @property {string} organizer
 * @property {string} visitor_id
 * @property {Visitor} visitor
 * @property {string | null} occurrence
 * @property {string} requested_as
 */

/** Crockford's base 32, which has no letter that could be taken for a digit at the front desk. */
const ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

export class Visitors {
  #meeting;
  #api;
  #quietApi;
  #signIn;
  /** An ID is kept until it has been linked. So trying again after a lost reply does not add the visitor twice. */
  #attempt = { who: "", id: "" };
  /** Counts changes, so that a list which was asked for before one is not believed after it. */
  #version = 0;
  /** @type {Link[] | null} */
  links = null;

  /**
   * @param {import("./meeting.js").Meeting} meeting
   * @param {import("./sign-in.js").Source} token
   */
  constructor(meeting, token) {
    this.#meeting = meeting;
    this.#signIn = () => token(true);
    this.#api = new Api(this.#signIn);
    this.#quietApi = new Api(() => token(false));
  }

  /** @param {boolean} mayPrompt Only the user's own doing may open a sign-in window. */
  async load(mayPrompt) {
    const [version, api] = [this.#version, mayPrompt ? this.#api : this.#quietApi];
    if (!this.#meeting.id) await this.#meeting.locate();
    const ewsItemId = this.#meeting.id;
    const links = ewsItemId ? (await api.get("/link", { ewsItemId })).links : [];
    if (version === this.#version) this.links = links;
  }

  /**
   * @param {Visitor} visitor
   * @param {import("./words.js").Words["line"] | null} line How to mention the visitor in the body, if at all.
   * @returns {Promise<boolean>} Whether the item shows it too.
   */
  async add(visitor, line) {
    // Someone who cannot sign in finds their meeting untouched.
    await this.#signIn();
    const who = describe(visitor);
    if (this.#attempt.who !== who) this.#attempt = { who, id: newVisitorId() };
    const { id } = this.#attempt;
    let noted = await this.#meeting.record(id);
    if (line) noted = (await succeeds(this.#meeting.mention(line(who, id)))) && noted;
    try {
      await this.link(id, visitor);
    } catch (error) {
      await this.#erase(id, visitor);
      throw error;
    }
    this.#attempt = { who: "", id: "" };
    return noted;
  }

  /**
   * Asks for the link. Asking again has the meeting looked up afresh.
   * @param {string} visitorId
   * @param {Visitor} visitor
   */
  async link(visitorId, visitor) {
    const { id: ewsItemId, owner } = this.#meeting;
    const body = { ewsItemId, visitorId, visitor, organizer: owner };
    const headers = { "x-correlation-id": crypto.randomUUID() };
    /** @type {Link} */
    const link = await this.#api.request("POST", "/link", { body, headers });
    // Paceline looks in the user's own calendar unless it knows them as the owner's delegate.
    if (owner && link.organizer !== owner) {
      await this.#api.request("DELETE", route`/link/${link.link_id}`);
      throw new Problem("notDelegate");
    }
    this.#change((links) => [...links.filter((other) => other.link_id !== link.link_id), link]);
  }

  /**
   * @param {Link} link
   * @returns {Promise<boolean>} Whether the item shows it too.
   */
  async remove(link) {
    await this.#api.request("DELETE", route`/link/${link.link_id}`).catch((error) => {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
    });
    this.#change((links) => links.filter((other) => other.link_id !== link.link_id));
    return this.#erase(link.visitor_id, link.visitor);
  }

  /**
   * @param {string} id
   * @param {Visitor} visitor
   */
  async #erase(id, visitor) {
    const lines = Object.values(languages).map((words) => words.line(describe(visitor), id));
    const forgotten = await succeeds(this.#meeting.forget(id));
    return (await succeeds(this.#meeting.unmention(lines))) && forgotten;
  }

  /** @param {(links: Link[]) => Link[]} edit */
  #change(edit) {
    this.#version += 1;
    this.links = edit(this.links ?? []);
  }
}

/** Such as `V-7K3M-9QXD`: 40 random bits, so no counter is needed and none can be guessed. */
function newVisitorId() {
  const digits = [...crypto.getRandomValues(new Uint8Array(8))].map((byte) => ALPHABET[byte % 32]).join("");
  return `V-${digits.slice(0, 4)}-${digits.slice(4)}`;
}

/** @param {Visitor} visitor */
function describe({ name, company }) {
  return company ? `${name} (${company})` : `${name}`;
}

/** @param {Promise<unknown>} work */
function succeeds(work) {
  return work.then(
    () => true,
    () => false,
  );
}
