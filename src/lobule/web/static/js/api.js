// Talking to the server. The token leaves the address bar for storage that only this port can read.

import { h } from "./dom.js";
import { confirmed } from "./parts.js";

const address = new URL(location);
if (address.searchParams.has("token")) {
  const [offered, kept] = [address.searchParams.get("token"), localStorage.getItem("token")];
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
  // All tabs share the token, so an earlier start's address must not replace one that works.
  const works = () => fetch("/api/ping", { headers: { Authorization: `Bearer ${encodeURIComponent(offered)}` } }).then(({ ok }) => ok, () => false);
  if (!kept || (kept !== offered && (await works()))) localStorage.setItem("token", offered);
}
export const token = () => localStorage.getItem("token");

const unreachable = () => new Failure("Lobule does not answer. Is lobule serve still running?", 0);
const headers = () => ({ Authorization: `Bearer ${token()}`, "Lobule-Page": "1" });

export class Failure extends Error {
  constructor(message, status, field, code) {
    // A file's name at the start keeps its letter case.
    const plain = message.replace(/^[a-z](?=[a-z]* )/, (c) => c.toUpperCase());
    super(/[.?]$/.test(plain) ? plain : `${plain}.`);
    Object.assign(this, { status, field, code });
  }
}

function url(path, query = {}) {
  const stated = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `/api${path}${stated.length ? "?" : ""}${new URLSearchParams(stated)}`;
}

/** For a picture or a frame, which cannot send a header. */
export const source = (path, query) => url(path, { ...query, token: token() });

/** A reply that is no JSON comes from a server that is stopping, or from a proxy before it. */
function failure(status, type, text) {
  if (status === 413) return new Failure("That is larger than the workbench takes.", status);
  if (!type?.includes("json")) return unreachable();
  const { detail, field, code, ...more } = JSON.parse(text);
  return Object.assign(new Failure(detail, status, field, code), more);
}

const cutOff = () => Promise.reject(unreachable());

async function request(method, path, body, query) {
  const options = { method, headers: { ...headers(), "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url(path, query), options).catch(cutOff);
  const status = Number(response.headers.get("Lobule-Status") ?? response.status);
  if (status >= 400) throw failure(status, response.headers.get("Content-Type"), await response.text().catch(cutOff));
  return response;
}

export const mayChangeSigned = (text) => confirmed("Change a signed report?", text, "Change it");

/** The server refuses any change to a signed specimen until the user has agreed to it. */
export async function send(method, path, body, query) {
  const response = await request(method, path, body, query).catch(async (failure) => {
    if (failure.code !== "changes_signed") throw failure;
    if (!(await mayChangeSigned(failure.message))) throw new Failure("Nothing was changed.", failure.status);
    return request(method, path, body, { ...query, amend: true });
  });
  return response.status === 204 ? null : response.json().catch(cutOff);
}

export const get = (path, query) => send("GET", path, undefined, query);

const answers = new Map();

/** For what cannot change while the server runs. */
export async function constant(path) {
  if (!answers.has(path)) answers.set(path, await get(path));
  return answers.get(path);
}

/** By way of a blob, so that the token is not recorded with the downloaded file. */
export async function download(path, query) {
  const response = await request("GET", path, undefined, query);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `fetch` cannot report an upload's progress. */
export function upload(path, file, query, { onProgress, signal }) {
  return new Promise((resolve, reject) => {
    const [xhr, cancelled] = [new XMLHttpRequest(), () => reject(new Failure("The upload was cancelled.", 0))];
    if (signal.aborted) return cancelled();
    xhr.open("POST", url(path, { name: file.name, ...query }));
    for (const pair of Object.entries(headers())) xhr.setRequestHeader(...pair);
    xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    xhr.onerror = () => reject(unreachable());
    xhr.onabort = cancelled;
    xhr.onload = () => {
      const status = Number(xhr.getResponseHeader("Lobule-Status") ?? xhr.status);
      if (status >= 400) reject(failure(status, xhr.getResponseHeader("Content-Type"), xhr.responseText));
      else resolve(JSON.parse(xhr.responseText));
    };
    signal.addEventListener("abort", () => xhr.abort());
    xhr.send(file);
  });
}
