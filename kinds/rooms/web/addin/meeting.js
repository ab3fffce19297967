// The meeting that is open in Outlook, with promises in place of Office's callbacks.

const ITEM_NOT_SAVED = 9046;
const PROPERTY = "visitorId";
/** Custom properties hold 2,500 characters in all. */
const MOST_IDS = 150;

export class Meeting {
  #item;
  #user;
  /** @type {string | null} Its EWS ID, once it has been saved. */
  id = null;
  /** @type {string | null} Whose calendar it is in, if not the user's. */
  owner = null;

  /** @param {any} mailbox `Office.context.mailbox` */
  constructor(mailbox) {
    this.#item = mailbox.item;
    this.#user = mailbox.userProfile.emailAddress.toLowerCase();
  }

  /** Finds out where the meeting is, and changes nothing. */
  async locate() {
    // Some Outlooks lack the method in the user's own calendar, and others let it fail.
    const shared = await ask(this.#item, "getSharedPropertiesAsync").catch(() => null);
    const owner = shared?.owner?.toLowerCase() ?? this.#user;
    this.owner = owner === this.#user ? null : owner;
    // After any other failure the meeting may well exist, and must not be taken for a new one.
    const id = await ask(this.#item, "getItemIdAsync").catch((error) =>
      error?.code === ITEM_NOT_SAVED || error?.name === "ItemNotSaved" ? null : Promise.reject(error),
    );
    this.id ??= id;
  }

  /**
   * Gives the meeting an ID if it has none, and records a visitor on it. Only a new meeting is saved: saving one
   * that exists would mail any attendee who has just been added or removed. Send stores its properties.
   * @param {string} visitorId
   * @returns {Promise<boolean>} Whether the visitor was recorded. The link does not depend on that.
   */
  async record(visitorId) {
    await this.locate();
    const isNew = !this.id;
    if (isNew) this.id = await ask(this.#item, "saveAsync");
    try {
      await this.#editIds((ids) => [...ids.filter((id) => id !== visitorId), visitorId]);
      // Classic Outlook writes custom properties only with the item.
      if (isNew) await ask(this.#item, "saveAsync");
      return true;
    } catch {
      return false;
    }
  }

  /** @param {string} visitorId */
  forget(visitorId) {
    return this.#editIds((ids) => ids.filter((id) => id !== visitorId));
  }

  /**
   * Appends a line to the body.
   * @param {string} line
   */
  mention(line) {
    return this.#editBody(
      (text) => `${text.trimEnd()}\n${line}`.trimStart(),
      (body) => body.append(Object.assign(body.ownerDocument.createElement("p"), { textContent: line })),
    );
  }

  /**
   * Takes these lines out of the body. One that somebody has edited is theirs, and stays.
   * @param {string[]} lines
   */
  unmention(lines) {
    /** @param {string | null} text Outlook wraps and pads what it stores. */
    const plain = (text) => text?.replace(/\s+/g, " ").trim();
    /** @param {string | null} text */
    const isOurs = (text) => lines.map(plain).includes(plain(text));
    return this.#editBody(
      (text) => text.replace(/[\r\n]*([^\r\n]+)/g, (whole, line) => (isOurs(line) ? "" : whole)),
      (body) => [...body.querySelectorAll("p")].find((paragraph) => isOurs(paragraph.textContent))?.remove(),
    );
  }

  /** @param {(ids: string[]) => string[]} edit */
  async #editIds(edit) {
    const properties = await ask(this.#item, "loadCustomPropertiesAsync");
    const ids = edit(properties.get(PROPERTY)?.split(",") ?? []).slice(-MOST_IDS);
    if (ids.length) properties.set(PROPERTY, ids.join(","));
    else properties.remove(PROPERTY);
    await ask(properties, "saveAsync");
  }

  /**
   * The body keeps its format, and is written only if the edit changed it.
   * @param {(text: string) => string} asText
   * @param {(body: HTMLElement) => void} asHtml Its document is inert: it runs and loads nothing.
   */
  async #editBody(asText, asHtml) {
    const { body } = this.#item;
    const coercionType = await ask(body, "getTypeAsync");
    let before = await ask(body, "getAsync", coercionType);
    let after;
    if (coercionType === "html") {
      const page = new DOMParser().parseFromString(before, "text/html");
      before = page.documentElement.outerHTML;
      asHtml(page.body);
      after = page.documentElement.outerHTML;
    } else {
      after = asText(before);
    }
    if (after !== before) await ask(body, "setAsync", after, { coercionType });
  }
}

/**
 * Calls one of Office's asynchronous methods.
 * @param {any} target
 * @param {string} method
 * @param {...unknown} args
 * @returns {Promise<any>}
 */
function ask(target, method, ...args) {
  return new Promise((resolve, reject) => {
    target[method](...args, (/** @type {{status: string, value: unknown, error: unknown}} */ result) =>
      result.status === "succeeded" ? resolve(result.value) : reject(result.error),
    );
  });
}
