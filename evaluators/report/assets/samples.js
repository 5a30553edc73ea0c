// A sample browser: its filters and its pages. What it shows is a function of the page's address.

const PAGE_SIZE = 8;

// In the stored cards, each string is the number of a text.
async function unpack(encoded) {
  const letters = atob(encoded);
  const bytes = new Uint8Array(letters.length);
  for (let place = 0; place < letters.length; place++) bytes[place] = letters.charCodeAt(place);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { texts, cards } = JSON.parse(await new Response(stream).text());
  const restore = (value) => {
    if (typeof value === "string") return texts[value];
    if (value && typeof value === "object") for (const key in value) value[key] = restore(value[key]);
    return value;
  };
  return restore(cards);
}

function containing(cards, sought) {
  const found = new Map(); // thousands of cards have the same prompt
  const holds = (text) => {
    if (!found.has(text)) found.set(text, text.toLowerCase().includes(sought));
    return found.get(text);
  };
  return cards.filter((card) => textsOf(card).some(holds));
}

// Returns a function that shows what an address's parameters ask for.
async function openBrowser(section, remember) {
  const part = (selector) => section.querySelector(selector);
  const cards = await unpack(part(".card-data").textContent);
  const images = JSON.parse(part(".image-data").textContent);
  const valuesOf = (card, select) => [card.facets[select.name] ?? card[select.name] ?? []].flat().map(String);
  const selects = [...section.querySelectorAll(".filters select")];
  const controls = [...selects, part(".filters input")];
  for (const select of selects) {
    const values = [...new Set(cards.flatMap((card) => valuesOf(card, select)))];
    values.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    select.append(...values.map((value) => new Option(value, value)));
  }
  let page;

  function show(wanted) {
    const chosen = selects.filter((select) => select.value).map((select) => [select, select.value]);
    let matches = cards.filter((card) => chosen.every(([select, value]) => valuesOf(card, select).includes(value)));
    const sought = part(".filters input").value.trim().toLowerCase();
    if (sought) matches = containing(matches, sought);
    const pages = Math.ceil(matches.length / PAGE_SIZE);
    page = Math.max(1, Math.min(wanted, pages));
    const first = (page - 1) * PAGE_SIZE;
    const shown = matches.slice(first, first + PAGE_SIZE);
    part(".cards").replaceChildren(...shown.map((card) => showCard(card, images)));
    const [low, high, all] = [first + 1, first + shown.length, matches.length].map((n) => n.toLocaleString("en"));
    part(".count").textContent = matches.length ? `${low}–${high} of ${all}` : "No sample matches.";
    part(".previous").disabled = page === 1;
    part(".more").hidden = part(".next").disabled = page >= pages;
    const settings = controls.filter((control) => control.value).map((control) => [control.name, control.value]);
    remember(page > 1 ? [...settings, ["page", page]] : settings);
  }

  part(".filters").addEventListener("input", () => show(1));
  part(".previous").onclick = () => show(page - 1);
  part(".next").onclick = () => show(page + 1);
  part(".more").onclick = () => {
    show(page + 1);
    part(".card").focus({ preventScroll: true });
    part(".pager").scrollIntoView();
  };
  return (parameters) => {
    for (const control of controls) control.value = parameters.get(control.name) ?? "";
    for (const select of selects) select.selectedIndex = Math.max(0, select.selectedIndex);
    show(parseInt(parameters.get("page")) || 1);
  };
}
