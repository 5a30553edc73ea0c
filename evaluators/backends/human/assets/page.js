"use strict";

const DOUBLE_CLICK = 500; // milliseconds
const form = document.querySelector("form");
const enlarged = document.querySelector("dialog");
const clock = document.getElementById("clock");
let milliseconds = 0; // for which this question has been on screen

function showTime() {
  const format = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const total = format(Number(clock.dataset.seconds) + milliseconds / 1000);
  clock.textContent = form ? `${format(milliseconds / 1000)} on this one, ${total} this sitting` : `${total} this sitting`;
}

// A half-made answer and its time outlast a closed browser.
function saveDraft() {
  form.elements.milliseconds.value = Math.round(milliseconds);
  localStorage.setItem("draft", new URLSearchParams(new FormData(form)));
}

function restoreDraft() {
  const draft = new URLSearchParams(localStorage.getItem("draft") ?? "");
  if (draft.get("question") !== form.elements.question.value) return;
  milliseconds = Number(draft.get("milliseconds"));
  for (const input of form.querySelectorAll("fieldset input, textarea")) {
    if (input.closest(".choice")) input.checked = draft.getAll(input.name).includes(input.value);
    else input.value = draft.get(input.name);
  }
}

function keepTime() {
  let last = performance.now();
  const tick = () => {
    const now = performance.now();
    // A long gap between ticks means that the computer slept.
    if (!document.hidden) milliseconds += Math.min(now - last, 1000);
    last = now;
    showTime();
    saveDraft();
  };
  setInterval(tick, 250);
  form.addEventListener("input", tick);
  form.addEventListener("submit", tick);
}

// Keys choose within the current group of choices. Choosing its one answer moves on to the next group.
function listenForKeys() {
  const makeCurrent = (group) => {
    for (const each of form.querySelectorAll("fieldset")) each.classList.toggle("current", each === group);
  };
  makeCurrent(form.querySelector("fieldset:has(.choice):not(:has(:checked))"));
  form.addEventListener("focusin", (event) => makeCurrent(event.target.closest("fieldset")));
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, [type=number]");
    if (typing || form.inert || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const choices = [...form.querySelectorAll(".current .choice")];
    const choice = choices.find((each) => each.dataset.key === event.key.toLowerCase());
    if (!choice) return;
    event.preventDefault();
    enlarged.close();
    choice.click();
    const next = choice.closest(".one")?.nextElementSibling;
    (next?.querySelector("input, textarea") ?? next ?? choice.control).focus();
  });
}

// The second half of a double click must neither send the answer again nor answer the next question unseen.
function ignoreDoubleClicks() {
  form.inert = true;
  setTimeout(() => (form.inert = false), DOUBLE_CLICK);
  form.addEventListener("submit", () => {
    form.inert = true;
    setTimeout(() => (form.inert = false), 20 * DOUBLE_CLICK); // in case sending is cancelled
  });
}

// Start at the query's pictures and as much as fits of the question below them.
function showQuery() {
  const query = [...document.querySelectorAll("article:has(.picture)")].at(-1);
  document.querySelector("article:last-child").scrollIntoView({ block: "end" });
  for (const picture of [...(query?.querySelectorAll(".picture") ?? [])].reverse()) {
    picture.scrollIntoView({ block: "nearest" });
  }
}

if (form) {
  ignoreDoubleClicks();
  restoreDraft();
  keepTime();
  listenForKeys();
  for (const picture of document.querySelectorAll(".picture")) {
    picture.addEventListener("click", () => {
      enlarged.replaceChildren(picture.firstChild.cloneNode());
      enlarged.showModal();
    });
  }
  enlarged.addEventListener("click", () => enlarged.close());
  history.scrollRestoration = "manual";
  addEventListener("load", showQuery);
}
showTime();
// Reloading then asks for the page, and does not send the last answer again.
history.replaceState(null, "");
