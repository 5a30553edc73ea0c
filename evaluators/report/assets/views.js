// One section shows at a time. The address says which, and how: #scores?shots=4, #samples?outcome=wrong&page=2.

const sections = [...document.querySelectorAll("main > section")];
const tabOf = (section) => document.querySelector(`nav a:nth-child(${sections.indexOf(section) + 1})`);
const browsers = new Map();

function remember(section, settings) {
  const query = new URLSearchParams(settings).toString();
  const address = `#${section.id}${query && "?"}${query}`;
  tabOf(section).href = address;
  if (section.matches(".current")) history.replaceState(history.state, "", address);
}

// Blocks that depend on a choice offer it, once the blocks around them have been chosen.
function applyChoices(section, wanted) {
  const offered = new Map();
  const chosen = new Map();
  const blocks = [...section.querySelectorAll("[data-when]")];
  const choiceOf = (block) => Object.entries(JSON.parse(block.dataset.when))[0];
  for (const name of new Set(blocks.map((block) => choiceOf(block)[0]))) {
    const own = blocks.filter((block) => choiceOf(block)[0] === name && !block.parentElement.closest("[hidden]"));
    const values = [...new Set(own.map((block) => choiceOf(block)[1]))];
    if (values.length) chosen.set(name, values.includes(wanted.get(name)) ? wanted.get(name) : values[0]);
    if (values.length > 1) offered.set(name, values);
    for (const block of own) block.hidden = choiceOf(block)[1] !== chosen.get(name);
  }
  const selects = [...offered].map(([name, values]) => {
    const select = make("select", "", values.map((value) => new Option(value, value)));
    Object.assign(select, { name, value: chosen.get(name) });
    select.onchange = () => {
      applyChoices(section, chosen.set(name, select.value));
      section.querySelector(`select[name=${name}]`).focus();
    };
    return select;
  });
  section.querySelector(".filters").replaceChildren(...selects.map((select) => make("label", "", select.name, select)));
  remember(section, chosen);
}

async function showSamples(section, parameters) {
  if (!browsers.has(section)) browsers.set(section, openBrowser(section, (settings) => remember(section, settings)));
  try {
    (await browsers.get(section))(parameters);
  } catch (error) {
    section.querySelector(".count").textContent = `This browser cannot show the samples (${error}).`;
  }
}

function followAddress() {
  const [anchor, query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query);
  const current = sections.find(({ id }) => id === anchor) ?? sections[0];
  for (const section of sections) {
    section.classList.toggle("current", section === current);
    tabOf(section).ariaCurrent = section === current ? "page" : null;
  }
  (current.matches(".browser") ? showSamples : applyChoices)(current, parameters);
  document.querySelector("main").classList.add("ready");
  scrollTo(0, 0);
}

// Following a link would take the focus out of the tab bar.
for (const tab of document.querySelectorAll("nav a")) {
  tab.onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.pushState(null, "", tab.href);
    followAddress();
  };
}
history.scrollRestoration = "manual";
addEventListener("hashchange", followAddress);
followAddress();
