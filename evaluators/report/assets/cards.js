"use strict";
// How a `Card` of samples.py is shown. Text enters the page only as text nodes, so nothing in it is ever markup.

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

function enlarge(image) {
  const dialog = document.querySelector("dialog");
  const large = make("div", "", image.cloneNode());
  large.tabIndex = 0; // so that the arrow keys scroll a picture that is larger than the window
  dialog.replaceChildren(large, make("p", "", image.alt, make("button", "", "Close")));
  // It has an entry of its own in the history, so that Back closes it.
  history.pushState("enlarged", "");
  onpopstate = dialog.onclick = () => dialog.close();
  dialog.onclose = () => history.state === "enlarged" && history.back();
  dialog.showModal();
}

function picture(image, images) {
  let shown = make("div", "absent", "no image");
  if (image.svg || Object.hasOwn(images, image.key)) {
    const small = make("img");
    small.src = image.svg ? `data:image/svg+xml,${encodeURIComponent(image.svg.toWellFormed())}` : images[image.key];
    small.alt = image.caption;
    shown = make("button", "enlarge", small);
    shown.title = "Enlarge";
    shown.onclick = () => enlarge(small);
  }
  return make("figure", image.svg ? "drawing" : "", shown, make("figcaption", "", image.caption));
}

function paragraph({ title, subtitle, text, alert }) {
  const heading = [title ? make("b", "", title) : null, subtitle ? make("span", "quiet", subtitle) : null];
  return make("p", alert ? "note alert" : "note", heading, make("span", "text", text));
}

function withNotes(image, images) {
  if (!image.notes.length) return picture(image, images);
  const words = make("div", "words", make("h5", "", image.caption), image.notes.map(paragraph));
  return make("div", "", picture(image, images), words);
}

function conversation(question) {
  return [
    make("details", "", make("summary", "", "prompt"), make("pre", "prompt", question.prompt)),
    ...question.turns.flatMap(([name, text]) => [make("h5", "", name), make("pre", "turn", text || "(empty)")]),
  ];
}

function answerRow(question, [asked, read, truth]) {
  const said = read ?? `(${question.status === "ok" ? "not given" : question.status})`;
  const verdict = question.right || read === truth ? make("td", "good", `✓ ${said}`) : make("td", "alert", `✗ ${said}`);
  return make("tr", "", make("td", "", asked), verdict, make("td", "", truth));
}

// A sample with several questions opens on the first that went wrong.
function questionPicker(questions, place) {
  const picker = make("select", "", questions.map((question) => new Option(question.answers[0][0])));
  picker.ariaLabel = "Question";
  picker.onchange = () => place.replaceChildren(...conversation(questions[picker.selectedIndex]));
  const unread = questions.findIndex((question) => question.status !== "ok");
  const wrong = questions.findIndex(({ right }) => !right);
  picker.selectedIndex = unread >= 0 ? unread : Math.max(0, wrong);
  picker.onchange();
  return picker;
}

function answersOf({ exchanges, intervention }) {
  const head = make("tr", "", ["asked", "read as", "truth"].map((name) => make("th", "", name)));
  const rows = exchanges.flatMap((exchange) => exchange.answers.map((answer) => answerRow(exchange, answer)));
  const talk = make("div", "", conversation(exchanges[0]));
  return make("div", "", [
    intervention ? make("p", "intervention", intervention) : null,
    make("table", "", make("thead", "", head), make("tbody", "", rows)),
    exchanges.length > 1 ? questionPicker(exchanges, talk) : null,
    talk,
  ]);
}

function showCard(card, images) {
  const pictures = card.images.map((image) => withNotes(image, images));
  const gallery = () => make("div", pictures.length > 2 ? "pictures many" : "pictures", pictures);
  const body = card.exchanges.length
    ? make("div", "sides", pictures.length ? gallery() : null, answersOf(card))
    : make("div", `levels of${pictures.length}`, pictures);
  const badges = card.outcome.map((name, place) => make("span", card.good && !place ? "badge good" : "badge", name));
  const shown = make("div", "pictures", card.demonstrations.map((image) => picture(image, images)));
  const before = card.demonstrations.length ? make("details", "demonstrations", make("summary", "", "demonstrations"), shown) : null;
  const article = make("article", "card", make("h4", "", card.title, badges), make("p", "about", card.about), body, before);
  article.tabIndex = -1;
  return article;
}

// What a search looks through.
function textsOf(card) {
  return [
    card.title,
    ...card.exchanges.flatMap(({ prompt, turns }) => [prompt, ...turns.map(([, text]) => text)]),
    ...card.images.flatMap(({ notes }) => notes.flatMap(({ subtitle, text }) => [subtitle, text])),
  ];
}
