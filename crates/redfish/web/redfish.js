// The page's only way to the BMC: a Redfish session, requests, tasks and the event stream.

export const ROOT = "/redfish/v1";
/** How old an answer may be, in ms, for what seldom changes. Any event or change of ours ends that early. */
export const SELDOM = 30_000;
const PATIENCE = 10_000;
const ROLES = ["ReadOnly", "Operator", "Administrator"];

/** The BMC answered, and said no. Any other error of a request means that it did not answer. */
export class Refusal extends Error {
  constructor(status, body) {
    const messages = body?.error?.["@Message.ExtendedInfo"] ?? [];
    super(messages.map((it) => it.Message).join(" ") || `The BMC answered with status ${status}.`);
    this.status = status;
    this.needsNewPassword = messages.some(asksForPassword);
  }
}

export class Unreachable extends Error {
  message = "The BMC does not answer.";
}

const asksForPassword = (message) => message.MessageId.endsWith(".PasswordChangeRequired");
const kept = new Map();

/** Lasts as long as the tab. */
export let session = JSON.parse(sessionStorage.getItem("session"));

export function setSession(next) {
  session = next;
  sessionStorage.setItem("session", JSON.stringify(next));
  forget();
}

export const forget = () => kept.clear();
export const may = (role) => ROLES.indexOf(session?.role) >= ROLES.indexOf(role);
export const uriOf = (link) => link?.["@odata.id"] ?? link;
export const lastSegment = (link) => uriOf(link)?.split("/").pop();
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function noAnswer() {
  throw new Unreachable();
}

async function send(method, link, body, signal = AbortSignal.timeout(PATIENCE)) {
  const headers = {
    ...(session && { "X-Auth-Token": session.token }),
    ...(body && { "Content-Type": "application/json" }),
  };
  // Without `omit`, a 401 would bring up the browser's own password box.
  const request = { method, headers, body: body && JSON.stringify(body), credentials: "omit", signal };
  const response = await fetch(uriOf(link), request).catch(noAnswer);
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => null));
  return response;
}

export async function get(link, maxAge = 0) {
  const uri = uriOf(link);
  if (performance.now() - kept.get(uri)?.time < maxAge) return kept.get(uri).body;
  const body = send("GET", uri).then((response) => response.json().catch(noAnswer));
  if (maxAge) kept.set(uri, { time: performance.now(), body });
  return body;
}

/** Null if there is no link, or the resource is gone or not for this account. */
export async function optional(link, maxAge) {
  try {
    return link ? await get(link, maxAge) : null;
  } catch (error) {
    // A BMC that is busy or failing has not said that there is nothing.
    if ([403, 404].includes(error.status) && !error.needsNewPassword) return null;
    throw error;
  }
}

export async function members(link, maxAge, levels = 1) {
  const collection = await optional(link && `${uriOf(link)}?$expand=.($levels=${levels})`, maxAge);
  return collection?.Members ?? [];
}

/** Ends when the work has, even if the BMC made a task of it. */
export async function change(method, link, body, onProgress) {
  try {
    let response = await send(method, link, body);
    const monitor = response.headers.get("Location");
    while (response.status === 202) {
      onProgress?.((await response.json()).PercentComplete ?? 0);
      await sleep(500);
      response = await send("GET", monitor);
    }
  } finally {
    forget();
  }
}

export async function logIn(UserName, Password) {
  const response = await send("POST", (await get(ROOT)).Links.Sessions, { UserName, Password });
  const demand = (await response.json())["@Message.ExtendedInfo"]?.find(asksForPassword);
  const [token, uri] = ["X-Auth-Token", "Location"].map((name) => response.headers.get(name));
  const account = `${ROOT}/AccountService/Accounts/${UserName}`;
  setSession({ token, uri, user: UserName, account, needsNewPassword: Boolean(demand) });
}

export async function logOut() {
  const ending = send("DELETE", session.uri).catch(() => null);
  setSession(null);
  await ending;
}

/** Gives the task. `fetch` cannot tell how much it has sent. */
export function upload(uri, form, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", uri);
    request.responseType = "json";
    request.setRequestHeader("X-Auth-Token", session.token);
    request.upload.onprogress = ({ loaded, total }) => onProgress((100 * loaded) / total);
    request.onerror = () => reject(new Unreachable());
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : reject(new Refusal(request.status, request.response));
    request.send(form);
  });
}

export async function download(uri) {
  return (await send("GET", uri, undefined, null)).blob().catch(noAnswer);
}

/** Calls `onEvent` with each event record until `signal` aborts. `EventSource` cannot send a token. */
export async function listen(onEvent, signal) {
  while (!signal.aborted) {
    try {
      const service = await get((await get(ROOT, SELDOM)).EventService);
      const response = await send("GET", service.ServerSentEventUri, undefined, signal);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let read; !(read = await reader.read()).done;) {
        const lines = (rest + read.value).split("\n");
        rest = lines.pop();
        const data = lines.filter((line) => line.startsWith("data:"));
        data.flatMap((line) => JSON.parse(line.slice(5)).Events ?? []).forEach(onEvent);
      }
    } catch {
      // The polling goes on without events, and is what tells the user of a lost connection.
    }
    await sleep(3000);
  }
}
