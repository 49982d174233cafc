// Draw each figure at the width that it has, on screen and on paper.

const NARROW = 480;
const LATER = 800;
const PAPER = { whole: 700, half: 340 };
const specs = new Map();
let printing = false;

function specIn(figure) {
  return JSON.parse(figure.querySelector("script").textContent);
}

function draw(figure) {
  const plot = figure.querySelector(".plot");
  const width = printing ? PAPER[figure.matches(":is(.story, .pair) > *") ? "half" : "whole"] : plot.clientWidth;
  if (!plot.clientWidth || width === Number(plot.dataset.width)) return;
  plot.dataset.width = width;
  const { data, layout, narrow } = structuredClone(specs.get(figure));
  if (width < NARROW) {
    for (const [name, axis] of Object.entries(narrow.axes)) Object.assign(layout[name], axis);
    if (!narrow.numbers) for (const trace of data) delete trace.texttemplate;
    layout.height += narrow.more;
    layout.margin.b += narrow.more;
  }
  plot.style.height = `${layout.height}px`;
  // Without a toolbar, a zoom made by accident would be hard to undo.
  Plotly.newPlot(plot, data, { ...layout, width, dragmode: false }, { displayModeBar: false });
}

// One figure a turn, and those out of sight later, so that the page answers its reader first.
const resized = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    const { top, bottom } = target.getBoundingClientRect();
    setTimeout(draw, bottom > 0 && top < innerHeight ? 0 : LATER, target.parentElement);
  }
});

function show(figure, spec) {
  const plot = figure.querySelector(".plot");
  specs.set(figure, spec);
  delete plot.dataset.width;
  resized.unobserve(plot);
  resized.observe(plot);
}

for (const [event, onPaper] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    printing = onPaper;
    for (const figure of specs.keys()) draw(figure);
  });
}
for (const figure of document.querySelectorAll("figure.drawn")) show(figure, specIn(figure));
