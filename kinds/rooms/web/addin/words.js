// All that the add-in says, in English and in Japanese.

const en = {
  title: "Visitors",
  intro: "Reception sees the visitors that you add here.",
  onBehalf: (/** @type {string} */ owner) => `You are working in the calendar of ${owner}.`,
  name: "Name",
  company: "Company (optional)",
  mention: "Also note it in the invitation, for all attendees to read",
  add: "Add visitor",
  adding: "Adding…",
  willSave: "Adding a visitor saves this meeting to the calendar. No invitation goes out until you send it.",
  listed: "Coming to this meeting",
  nobody: "No visitors yet.",
  loading: "Loading…",
  remove: "Remove",
  removeWho: (/** @type {string} */ who) => `Remove ${who}`,
  added: (/** @type {string} */ who) => `Added ${who}.`,
  removed: (/** @type {string} */ who) => `Removed ${who}.`,
  thisOccurrence: "This occurrence only",
  line: (/** @type {string} */ who, /** @type {string} */ id) => `Visitor: ${who}, ID ${id}`,

  statuses: { pending: "Waiting", linked: "Registered", failed: "Failed", expired: "Expired" },
  /** @type {Record<string, string>} By reason, or else by status. */
  explanations: {
    pending: "Looking for the meeting. You can close this pane.",
    item_not_found: "Outlook has not uploaded the meeting yet. This can take minutes, and you can close this pane.",
    forbidden: "Paceline may not read this calendar. Please tell your administrator.",
    not_sent: "Send the invitation, and reception will see it.",
    not_organizer: "Only the meeting's organizer can add visitors.",
    mailbox_not_found: "The calendar was not found. Please tell your administrator.",
    failed: "Microsoft 365 refused to look the meeting up.",
    expired: "The meeting was not found in time.",
  },

  problems: {
    notInOutlook: "This page works inside Outlook. Open a meeting that you organize, and choose Visitors.",
    signIn: "Could not sign you in.",
    refused: "Paceline did not accept your sign-in. Please tell your administrator.",
    notDelegate: "Paceline does not list you as a delegate of this calendar. Please tell your administrator.",
    outlook: "Outlook could not read or save the meeting.",
    server: "Paceline could not be reached. Please try again.",
    invalid: "Paceline could not accept this.",
    notNoted: "Reception's list is up to date, but the note on the meeting could not be changed.",
  },
  retry: "Try again",
  reference: "Reference",
};

/** @type {typeof en} */
const ja = {
  title: "来訪者",
  intro: "ここで追加した来訪者は受付に表示されます。",
  onBehalf: (owner) => `${owner} の予定表で作業しています。`,
  name: "氏名",
  company: "会社名（任意）",
  mention: "招待の本文にも記載する（出席者全員に表示されます）",
  add: "来訪者を追加",
  adding: "追加しています…",
  willSave: "来訪者を追加すると、会議が予定表に保存されます。招待は送信するまで届きません。",
  listed: "この会議の来訪者",
  nobody: "来訪者はまだいません。",
  loading: "読み込んでいます…",
  remove: "削除",
  removeWho: (who) => `${who} 様を削除`,
  added: (who) => `${who} 様を追加しました。`,
  removed: (who) => `${who} 様を削除しました。`,
  thisOccurrence: "この回のみ",
  line: (who, id) => `来訪者：${who} 様、ID ${id}`,

  statuses: { pending: "確認中", linked: "登録済み", failed: "失敗", expired: "期限切れ" },
  explanations: {
    pending: "会議を確認しています。この画面は閉じてもかまいません。",
    item_not_found: "Outlook が会議をまだ同期していません。数分かかることがあります。この画面は閉じてもかまいません。",
    forbidden: "Paceline にこの予定表を読み取る権限がありません。管理者にご連絡ください。",
    not_sent: "招待を送信すると、受付に表示されます。",
    not_organizer: "来訪者を追加できるのは会議の開催者だけです。",
    mailbox_not_found: "予定表が見つかりません。管理者にご連絡ください。",
    failed: "Microsoft 365 が会議の照会を拒否しました。",
    expired: "期限内に会議が見つかりませんでした。",
  },

  problems: {
    notInOutlook: "このページは Outlook の中で使います。開催する会議を開き、［来訪者］を選んでください。",
    signIn: "サインインできませんでした。",
    refused: "Paceline がサインインを受け付けませんでした。管理者にご連絡ください。",
    notDelegate: "この予定表の代理人として Paceline に登録されていません。管理者にご連絡ください。",
    outlook: "Outlook で会議の読み取りまたは保存ができませんでした。",
    server: "Paceline に接続できませんでした。もう一度お試しください。",
    invalid: "Paceline がこの内容を受け付けませんでした。",
    notNoted: "受付の一覧は更新されましたが、会議側の記載を変更できませんでした。",
  },
  retry: "再試行",
  reference: "照会番号",
};

/** @typedef {typeof en} Words */

export const languages = { en, ja };
