// Keys, copying and a few comforts. Every page works without this script.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const cards = all("article.alert");
let current = null;

function mark(card) {
  current?.classList.remove("current");
  current = card;
  card.classList.add("current");
}

function go(card) {
  mark(card);
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
  if (!isInView(card)) card.scrollIntoView({ block: "start" });
}

function step(by) {
  const card = cards[cards.indexOf(current) + by];
  const page = document.querySelector(by > 0 ? "a[rel=next]" : "a[rel=prev]");
  if (card) go(card);
  else if (page) location.href = page.href + (by > 0 ? "" : "#item-999");
}

async function copy(button) {
  await navigator.clipboard.writeText(button.dataset.copy);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1200);
}

// Whether the line that says whose card it is can be read.
function isInView(card) {
  const { top, bottom } = card.querySelector(".address").getBoundingClientRect();
  return top >= (document.querySelector(".simulated")?.offsetHeight ?? 0) && bottom <= innerHeight;
}

function press(key) {
  // After scrolling, the first key only picks the card at the top of the screen.
  if (current && "cduanojky".includes(key) && !isInView(current)) {
    go(cards.find(isInView) ?? current);
    return true;
  }
  const subject = current ?? document.querySelector("[data-address]");
  const keyed = (control) => control.dataset.key === key && (control.closest("article") ?? current) === current;
  const control = all("[data-key]").find(keyed);
  if (control?.name === "note") control.focus();
  else if (control) control.click();
  else if (key === "/") document.getElementById("search").focus();
  else if (key === "y") (document.activeElement.closest(".address") ?? subject)?.querySelector(".copy").click();
  else if (current && (key === "j" || key === "k")) step(key === "j" ? 1 : -1);
  else if (current && (key === "o" || (key === "Enter" && document.activeElement === current))) current.querySelector("a").click();
  else return false;
  return true;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape" || (event.key === "Enter" && event.target.name === "note")) {
      event.preventDefault();
      event.target.blur();
      current?.focus();
    }
  } else if (event.repeat && !"jk".includes(event.key)) {
    // A key that is held down must not label one alert after another.
  } else if (press(event.key)) {
    event.preventDefault();
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  const opens = target.closest("[data-opens]");
  if (opens) document.getElementById(opens.dataset.opens).showModal();
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
window.addEventListener("pageshow", () => all("form").forEach((form) => (form.ariaBusy = null)));

cards.forEach((card) => card.addEventListener("focusin", () => mark(card)));
if (cards.length) {
  // An address names the card that was opened, and a number its place, for when that card has been labelled.
  const [, place, address] = location.hash.match(/^#(?:item-(\d+))?-?(0x\w+)?$/) ?? [];
  const wanted = cards.find((card) => card.dataset.address === address) ?? cards[Math.min(place, cards.length) - 1];
  history.scrollRestoration = wanted ? "manual" : "auto";
  if (wanted) go(wanted);
  else mark(cards[0]);
}
for (const card of cards) {
  card.addEventListener("click", ({ target }) => {
    if (!target.closest("a")) return;
    history.scrollRestoration = "manual";
    history.replaceState(null, "", `#${card.id}-${card.dataset.address}`);
  });
}

// A mouse applies a filter at once. Arrow keys pass through the options, so they wait for the button.
for (const select of all(".filters select")) {
  let byPointer = false;
  select.addEventListener("pointerdown", () => (byPointer = true));
  select.addEventListener("keydown", () => (byPointer = false));
  select.addEventListener("change", () => byPointer && select.form.requestSubmit());
}

for (const input of all("input[type=file]")) {
  const zone = input.closest(".drop");
  const check = () => {
    const megabytes = [...input.files].reduce((sum, file) => sum + file.size, 0) / 1e6;
    const limit = input.dataset.limitMb;
    input.setCustomValidity(megabytes > limit ? `These files are over ${limit} MB. Use phish scan for them.` : "");
    return input.reportValidity();
  };
  // A browser forgets the files chosen before, so they are gathered here.
  const chosen = new DataTransfer();
  const add = (files) => {
    for (const file of [...files]) chosen.items.add(file);
    input.files = chosen.files;
    if (check()) return true;
    chosen.items.clear();
  };
  input.addEventListener("change", () => add(input.files));
  zone.addEventListener("dragover", (event) => (event.preventDefault(), zone.classList.add("over")));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (add(event.dataTransfer.files)) input.form.requestSubmit();
  });
}

// A part that takes longer, such as a trace, is a page of its own, and is shown in place once it is near.
for (const slot of all("[data-load]")) {
  new IntersectionObserver(async ([entry], observer) => {
    if (!entry.isIntersecting) return;
    observer.disconnect();
    const page = new DOMParser().parseFromString(await (await fetch(slot.dataset.load)).text(), "text/html");
    const part = page.getElementById("loaded");
    if (part) slot.replaceWith(part);
  }, { rootMargin: "400px" }).observe(slot);
}

// While the store is busy, try again, but never throw away a note that is being written.
if (document.querySelector("[data-retry]")) {
  setInterval(() => all("input[name=note], #search").every((input) => !input.value) && location.reload(), 2500);
}
