// Accounts and their sessions. All but an administrator see only their own.

import { ask, attempt } from "../dialogs.js";
import { h } from "../dom.js";
import { root } from "../hardware.js";
import { SELDOM, change, get, may, members, session, uriOf } from "../redfish.js";
import { badge, button, card, checkbox, field, heading, select, table, time } from "../widgets.js";
import { newPassword, newPasswordFields } from "./login.js";

const ROLES = [
  ["ReadOnly", "Read only"],
  ["Operator", "Operator"],
  ["Administrator", "Administrator"],
];

export default () => ({ load, render });

async function load() {
  const { AccountService, Links } = await root();
  const service = await get(AccountService, SELDOM);
  const [accounts, sessions] = await Promise.all([members(service.Accounts), members(Links.Sessions)]);
  return {
    service,
    accounts: accounts.filter((it) => it.UserName),
    sessions: sessions.filter((it) => it.UserName),
  };
}

function render({ service, accounts, sessions }) {
  const end = (it) =>
    ask({
      title: `End this session of ${it.UserName}?`,
      confirm: "End session",
      danger: true,
      run: () => change("DELETE", it).then(() => "The session has ended."),
    });
  return [
    heading(
      "Accounts",
      `You are ${session.user}.`,
      button("Add account…", "Administrator", () => add(service), "primary"),
    ),
    card(
      "Users",
      table(accounts, { User: (it) => h("strong", it.UserName), Role: roleName, State: state, ">": actions }),
    ),
    card(
      "Sessions",
      table(sessions, {
        User: (it) => it.UserName,
        From: (it) => it.ClientOriginIPAddress,
        Since: (it) => time(it.CreatedTime),
        ">": (it) =>
          uriOf(it) === session.uri
            ? h("span.muted", "This one")
            : button("End…", "ReadOnly", () => end(it), "danger"),
      }),
    ),
  ];
}

const roleName = ({ RoleId }) => ROLES.find(([id]) => id === RoleId)?.[1] ?? RoleId;
const roleField = (chosen) => field("Role", select({ name: "role" }, ROLES, chosen));

function state({ Enabled, Locked, PasswordChangeRequired }) {
  if (!Enabled) return badge({ tone: "idle", text: "Disabled" });
  if (Locked) return badge({ tone: "critical", text: "Locked" });
  return badge(
    PasswordChangeRequired
      ? { tone: "warning", text: "Must change password" }
      : { tone: "ok", text: "Enabled" },
  );
}

function actions(account) {
  const name = account.UserName;
  const patch = (body) => change("PATCH", account, body).then(() => `${name} is changed.`);
  const password = () =>
    ask({
      title: `Set the password of ${name}`,
      text: "The account's other sessions end.",
      fields: newPasswordFields(name),
      confirm: "Set password",
      run: (values) => patch({ Password: newPassword(values) }),
    });
  const edit = () =>
    ask({
      title: `Edit ${name}`,
      fields: [roleField(account.RoleId), checkbox("enabled", "Enabled", account.Enabled)],
      confirm: "Save",
      run: ({ role, enabled }) => patch({ RoleId: role, Enabled: Boolean(enabled) }),
    });
  const remove = () =>
    ask({
      title: `Delete ${name}?`,
      text: "Its sessions end, and whatever logs in with it stops working.",
      confirm: "Delete",
      danger: true,
      run: () => change("DELETE", account).then(() => `${name} is deleted.`),
    });
  return h(
    "div.actions",
    account.Locked && button("Unlock", "Administrator", () => attempt(() => patch({ Locked: false }))),
    button("Password…", name === session.user ? "ReadOnly" : "Administrator", password),
    may("Administrator") && [
      button("Edit…", "Administrator", edit),
      button("Delete…", "Administrator", remove, "danger"),
    ],
  );
}

function add(service) {
  ask({
    title: "Add an account",
    fields: [
      field(
        "User name",
        h("input", { name: "user", required: true, autocomplete: "off", autocapitalize: "none" }),
      ),
      roleField("ReadOnly"),
      newPasswordFields(),
      checkbox("temporary", "Must choose another password at the first login"),
    ],
    confirm: "Add",
    async run(values) {
      const { user: UserName, role: RoleId, temporary } = values;
      await change("POST", service.Accounts, {
        UserName,
        RoleId,
        Password: newPassword(values),
        PasswordChangeRequired: Boolean(temporary),
      });
      return `${UserName} is added.`;
    },
  });
}
