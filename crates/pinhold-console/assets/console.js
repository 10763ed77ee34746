// Keeps a page current and, without HTTPS, holds the token that its forms need.
//
// No markup is built here: a changed page is fetched whole, and its differences are copied over.

"use strict";

// A button that has just moved or appeared ignores clicks for this long, so that a request
// arriving at the wrong moment cannot take the click that was meant for another.
const SETTLE_MS = 700;

const main = document.querySelector("main");
let clockOffset = 0;

function span(seconds) {
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} d`;
}

function tick() {
  for (const time of document.querySelectorAll("time[data-show]")) {
    const ahead = Math.round((Date.parse(time.dateTime) - Date.now() - clockOffset) / 1000);
    let text;
    if (time.dataset.show === "ago") text = ahead > -5 ? "just now" : `${span(-ahead)} ago`;
    else if (ahead <= 0) text = "expired";
    else if (ahead >= 600) text = `${span(ahead)} left`;
    else text = `${Math.floor(ahead / 60)}:${String(ahead % 60).padStart(2, "0")} left`;
    if (time.textContent !== text) time.textContent = text;
  }
}

function prepare(page) {
  clockOffset = Date.parse(page.body.dataset.now) - Date.now();
  for (const button of page.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
}

// Makes `old` look like `fresh`, keeping its nodes where it can, and with them focus, selection
// and open sections. An element with an id is only ever paired with its namesake.
function merge(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh) || old.matches(".filters, #link")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of Array.from(old.children)) {
    if (child.id && !wanted.has(child.id)) child.remove();
  }
  let next = old.firstChild;
  for (const child of Array.from(fresh.childNodes)) {
    if (child.id) {
      const namesake = [...old.children].find((other) => other.id === child.id);
      while (namesake && next !== namesake) next = drop(next);
    }
    if (next?.nodeName === child.nodeName && next.id === child.id) {
      merge(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

const settledAt = new WeakMap();

function places() {
  const forms = [...main.querySelectorAll("form[method=post]")];
  return new Map(forms.map((form) => [form, `${form.getBoundingClientRect().top} ${form.action}`]));
}

function settle(form) {
  settledAt.set(form, performance.now() + SETTLE_MS);
  setTimeout(markSettling, SETTLE_MS + 10);
}

function isSettling(form) {
  return performance.now() < settledAt.get(form);
}

// `disabled` would take the keyboard's focus away.
function markSettling() {
  for (const button of main.querySelectorAll("form button")) {
    if (isSettling(button.form)) button.setAttribute("aria-disabled", "true");
    else button.removeAttribute("aria-disabled");
  }
}

function show(page) {
  const before = places();
  prepare(page);
  document.title = page.title;
  merge(document.querySelector(".top"), page.querySelector(".top"));
  merge(main, page.querySelector("main"));
  tick();
  for (const [form, place] of places()) {
    if (before.get(form) !== place) settle(form);
  }
  markSettling();
}

function status(text, tone) {
  const link = document.getElementById("link");
  if (!link || link.textContent === text) return;
  link.textContent = text;
  link.className = tone;
}

let fetching = false;
let stale = false;

async function refresh() {
  stale = true;
  if (fetching) return;
  fetching = true;
  try {
    while (stale) {
      stale = false;
      const reply = await fetch(location.href);
      if (reply.status === 401) location.reload();
      if (!reply.ok) throw new Error(reply.statusText);
      show(new DOMParser().parseFromString(await reply.text(), "text/html"));
      status("Live", "good");
    }
  } catch {
    status("Not live", "bad");
  } finally {
    fetching = false;
  }
}

// Browsers allow six connections to a host, so only a tab that is in view holds one.
let events;

function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource("/api/v1/events");
  events.addEventListener("change", refresh);
  events.addEventListener("error", () => {
    status("Not live", "bad");
    if (events.readyState === EventSource.CLOSED) refresh().then(() => setTimeout(listen, 5000));
  });
}

// Unlike the cookie, this storage is not shared with the host's other ports.
const [address, handedOver] = location.href.split("#csrf=");
if (handedOver) {
  localStorage.setItem("csrf", handedOver);
  history.replaceState(null, "", address);
}

document.addEventListener("submit", (event) => {
  if (isSettling(event.target)) event.preventDefault();
  const field = event.target.elements.csrf;
  if (field) field.value ||= localStorage.getItem("csrf") ?? "";
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

// After a form, the second half of a double click would land on the next request's button.
if (performance.getEntriesByType("navigation")[0]?.redirectCount > 0) {
  for (const form of places().keys()) settle(form);
  markSettling();
}

prepare(document);
tick();
setInterval(tick, 1000);
if ("live" in document.body.dataset) {
  listen();
  document.addEventListener("visibilitychange", listen);
}
