// Logging in, and the new password that a provisioned unit asks for first.

import { redraw, refresh } from "../dialogs.js";
import { h } from "../dom.js";
import { change, logIn, logOut, session, setSession } from "../redfish.js";
import { field } from "../widgets.js";

let problem, isBusy;

const secret = (name, autocomplete) => h("input", { name, type: "password", autocomplete, required: true });

function form(title, text, fields, confirm, run) {
  async function onsubmit(event) {
    event.preventDefault();
    [problem, isBusy] = [null, true];
    const running = run(Object.fromEntries(new FormData(event.target)));
    redraw();
    await running.catch(
      (error) =>
        (problem =
          error.status === 401
            ? "The user name or password is wrong, or the account is locked."
            : error.message),
    );
    isBusy = false;
    redraw();
    refresh();
  }
  return h(
    "main.door",
    { "data-key": title },
    h(
      "form.card",
      { onsubmit },
      h("div.brand", h("img", { src: "/web/icon.svg", alt: "" }), "Sideband"),
      h("div", h("h1", title), h("p.muted", text)),
      fields,
      h("div", { role: "alert" }, problem && h("p.notice.critical", problem)),
      h("button.primary", { disabled: isBusy }, confirm),
      session && h("button.quiet", { type: "button", onclick: () => logOut().then(redraw) }, "Log out"),
    ),
  );
}

export function loginForm(farewell) {
  const user = h("input", {
    name: "user",
    autocomplete: "username",
    autocapitalize: "none",
    required: true,
    autofocus: true,
  });
  const fields = [field("User name", user), field("Password", secret("password", "current-password"))];
  return form(
    "Log in",
    farewell ?? `to the BMC at ${location.host}`,
    fields,
    "Log in",
    ({ user, password }) => logIn(user.trim(), password),
  );
}

export const newPasswordFields = (user) => [
  // For a password manager.
  user && h("input", { hidden: true, autocomplete: "username", value: user }),
  field("New password", secret("password", "new-password")),
  field("The same again", secret("again", "new-password")),
];

export function newPassword({ password, again }) {
  if (password !== again) throw new Error("The two passwords differ.");
  return password;
}

export function passwordForm() {
  const text = `${session.user} needs a new password before anything else.`;
  return form("Choose a password", text, newPasswordFields(session.user), "Set password", async (values) => {
    await change("PATCH", session.account, { Password: newPassword(values) });
    setSession({ ...session, needsNewPassword: false });
  });
}
