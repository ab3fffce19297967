// The Outlook add-in: waits for Office, and opens the pane on the meeting that is being composed.

import { byId, h, render } from "../shared/dom.js";
import { chooseLanguage } from "../shared/language.js";
import { Meeting } from "./meeting.js";
import { Pane } from "./pane.js";
import { tokens } from "./sign-in.js";
import { Visitors } from "./visitors.js";
import { languages } from "./words.js";

const app = byId("app");
const office = /** @type {any} */ (window).Office;

// Outlook waits only a few seconds for this call.
await office?.onReady();
const words = languages[chooseLanguage([office?.context?.displayLanguage ?? navigator.language])];
const mailbox = office?.context?.mailbox;
document.title = words.title;

if (mailbox?.item?.saveAsync) {
  const meeting = new Meeting(mailbox);
  new Pane(words, meeting, new Visitors(meeting, tokens(office, app.dataset))).open();
} else {
  render(app, h("h1", {}, words.title), h("p", {}, words.problems.notInOutlook));
}
