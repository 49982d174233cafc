// The search, and the feature that the URL's fragment chooses.

const OFFERED = 8;
const LISTED = 48;
const FIRST_LINES = 20;
const CHOICE = "#feature=";

const lookup = await dataIn(document.querySelector("#lookup > script"));
const search = document.querySelector("#search");
const panel = document.querySelector("#feature");
const tally = document.querySelector("form [role=status]");
const importanceTable = document.querySelector("#table-importance");
let chosen = null;

/** The features that have every word typed in their name, with the very name first. */
function matches() {
  const typed = search.value.trim().toLowerCase();
  const words = typed.split(/\s+/);
  const found = lookup.order
    .map((place) => lookup.features[place])
    .filter(({ text }) => words.every((word) => text.toLowerCase().includes(word)));
  const nearness = ({ text }) => (text === search.value) + (text.toLowerCase() === typed);
  return found.sort((a, b) => nearness(b) - nearness(a));
}

function offer() {
  const found = matches();
  const shown = found.slice(0, search.value ? LISTED : OFFERED);
  const items = shown.map((feature) => {
    const name = element("bdi", {}, feature.text);
    const link = element("a", { class: "name", href: feature.link }, name, element("small", {}, feature.gist));
    if (feature === chosen) link.ariaCurrent = "true";
    return element("li", {}, link);
  });
  document.querySelector("#matches").replaceChildren(...items);
  const all = thousands(lookup.features.length);
  const cut = shown.length < found.length ? ` Showing the first ${shown.length}.` : "";
  tally.textContent = (search.value ? `Matches: ${thousands(found.length)} of ${all}.` : `Features: ${all}.`) + cut;
}

function eventList(events) {
  const items = events.map(({ look, label, where, text, why }) =>
    element(
      "li",
      { class: `event ${look}` },
      element("p", { class: "about" }, element("b", { class: "sign" }, label), " ", where),
      element("p", {}, ...written(text)),
      element("p", { class: "why" }, ...written(why)),
    ),
  );
  return element("ul", { class: "events" }, ...items);
}

/** Plotly reads tags and templates in a tooltip. */
function literal(text) {
  return text.replace(/[&<>$%]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** Fill an empty figure with one column of a feature's lines. */
function drawCourse(figure, column, lines, { regime, reliable, marks }) {
  const spec = specIn(figure);
  const [across, up] = spec.upright ? ["x", "y"] : ["y", "x"];
  const [dots, found] = spec.data;
  const values = lines.map((line) => column.keys[line]);
  const [below, above] = column.ends.map((ends) =>
    lines.map((line, i) => (ends[line] === null ? null : Math.abs(ends[line] - values[i]))),
  );
  Object.assign(dots, { [across]: [...lines.keys()], [up]: values });
  Object.assign(dots[`error_${up}`], { array: above, arrayminus: below });
  // The estimates set the axis: one vast interval must not flatten them.
  const largest = Math.max(...values);
  const reach = Math.min(Math.max(...values.map((value, i) => value + above[i])), 1.6 * largest);
  if (largest > 0) spec.layout[`${up}axis`].range = [0, 1.05 * reach];
  dots.marker.color = lines.map((line) => (reliable.keys[line] ? dots.line.color : "white"));
  dots.hovertext = lines.map((line) =>
    [textAt(regime, line), textAt(column, line), column.details[line]].map(literal).join("<br>"),
  );
  Object.assign(found, { [across]: marks, [up]: marks.map((at) => values[at] ?? 0) });
  show(figure, spec);
}

/** The importance table cut down to some lines, without its column of features. */
function listLines(columns, order) {
  const box = panel.querySelector(".table");
  const [table, foot] = ["table", ".foot"].map((part) => importanceTable.querySelector(part).cloneNode(true));
  table.ariaLabel = "The chosen feature in each regime";
  table.querySelectorAll("th")[1].remove();
  foot.querySelector(".download").remove();
  box.replaceChildren(table, foot);
  return operate(box, () => ({ columns: columns.filter((_, place) => place !== 1), order }), FIRST_LINES)();
}

async function present(feature) {
  const { columns } = await dataIn(importanceTable.querySelector(".lines"));
  if (feature !== chosen) return;
  const [regime, , importance, share] = columns;
  const place = lookup.features.indexOf(feature);
  const lines = regime.texts.map((_, at) => at * lookup.features.length + place);
  await listLines(columns, lookup.periods ? [...lines].reverse() : lines);
  const heading = panel.querySelector("h3");
  heading.replaceChildren(element("bdi", {}, feature.text));
  panel.querySelector("#feature-story").replaceChildren(
    element("p", {}, feature.remark),
    ...feature.facts.map((fact) => element("p", {}, fact)),
    eventList(feature.events),
    element("p", { class: "note" }, lookup.commonRemark),
    eventList(lookup.common),
  );
  panel.hidden = false;
  const context = { regime, reliable: columns.at(-1), marks: feature.marks };
  panel.querySelectorAll("figure").forEach((figure, i) => drawCourse(figure, [importance, share][i], lines, context));
  heading.scrollIntoView();
  heading.focus();
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function follow() {
  const { hash } = location;
  // A link to a section leaves the choice as it is.
  if (hash && !hash.startsWith(CHOICE)) return;
  const name = hash ? decoded(hash.slice(CHOICE.length)) : null;
  chosen = lookup.features.find(({ key }) => key === name) ?? null;
  offer();
  if (chosen) return present(chosen);
  panel.hidden = true;
  if (hash) {
    tally.textContent = `This report has no feature “${name}”.`;
    search.focus();
  }
}

function choose(link) {
  if (location.hash === link) follow();
  else location.hash = link;
}

search.addEventListener("input", offer);
search.form.addEventListener("submit", (event) => {
  event.preventDefault();
  const [first] = matches();
  if (first) choose(first.link);
});
// A link to the feature that is already chosen changes no fragment, but must still lead there.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a.name")?.hash === location.hash) follow();
});
addEventListener("hashchange", follow);
offer();
follow();
