// Gets the user's access token for Paceline: through MSAL where that is configured and Outlook can broker it,
// and otherwise from Office.

import { h } from "../shared/dom.js";
import { Problem } from "./problem.js";

/** @typedef {(mayPrompt: boolean) => Promise<string>} Source */

/** Office refuses a caller who asks too often. It hands out no token that is this close to its end. */
const KEEP_MS = 60_000;

/**
 * @param {any} office
 * @param {DOMStringMap} settings What the server wrote into the page.
 * @returns {Source}
 */
export function tokens(office, settings) {
  const nested = settings.msalUrl && office.context.requirements.isSetSupported("NestedAppAuth", "1.1");
  /** @type {Source} */
  const source = nested
    ? fromMsal(settings, office.context.mailbox.userProfile.emailAddress)
    : (mayPrompt) => office.auth.getAccessToken({ allowSignInPrompt: mayPrompt, allowConsentPrompt: mayPrompt });
  let kept = { token: "", until: 0 };
  return async (mayPrompt) => {
    if (Date.now() < kept.until) return kept.token;
    const token = await source(mayPrompt).catch((error) => Promise.reject(new Problem("signIn", error)));
    kept = { token, until: Date.now() + KEEP_MS };
    return token;
  };
}

/**
 * Nested app authentication.
 * @param {DOMStringMap} settings
 * @param {string} loginHint
 * @returns {Source}
 */
function fromMsal({ msalUrl, appId, authority, audience }, loginHint) {
  const request = { scopes: [`${audience}/access_as_user`], loginHint };
  /** @type {any} */
  let client;
  const start = async () => {
    await new Promise((onload, reject) => {
      const onerror = () => reject(new Error(`${msalUrl} could not be loaded`));
      document.head.append(h("script", { src: msalUrl, onload, onerror }));
    });
    const { msal } = /** @type {any} */ (window);
    return msal.createNestablePublicClientApplication({ auth: { clientId: appId, authority } });
  };
  return async (mayPrompt) => {
    client ??= await start();
    try {
      return (await client.acquireTokenSilent(request)).accessToken;
    } catch (error) {
      if (!mayPrompt) throw error;
      return (await client.acquireTokenPopup(request)).accessToken;
    }
  };
}
