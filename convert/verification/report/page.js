"use strict";
// Only one page of rows is laid out at a time, which keeps a table of thousands quick.
const PAGE = 100;
const element = (id) => document.getElementById(id);
const rows = [...element("nodes").tBodies[0].rows];
const texts = rows.map((row) => [1, 2, 3].map((i) => row.cells[i].textContent).join("\n").toLowerCase());
let matches = rows, shown = rows.slice(0, PAGE), start = 0;

function show(from) {
  start = from;
  for (const row of shown) row.hidden = true;
  shown = matches.slice(start, start + PAGE);
  for (const row of shown) row.hidden = false;
  element("count").textContent = shown.length ? `${start + 1}–${start + shown.length} of ${matches.length}` : "no match";
  element("previous").disabled = start === 0;
  element("next").disabled = start + PAGE >= matches.length;
}

function filter() {
  const words = element("search").value.toLowerCase().split(/\s+/), onlyBad = element("only-bad").checked;
  matches = rows.filter((row, i) => words.every((word) => texts[i].includes(word)) && (!onlyBad || row.matches(".bad")));
  show(0);
}

function reveal(index) {
  element("search").value = "";
  element("only-bad").checked = false;
  matches = rows;
  show(index - (index % PAGE));
  document.querySelector("tr.chosen")?.classList.remove("chosen");
  rows[index].classList.add("chosen");
  rows[index].scrollIntoView({ block: "center" });
}

function watch(plot) {
  const points = [...plot.querySelectorAll("circle")].map((dot) => ({ dot, x: +dot.getAttribute("cx"), y: +dot.getAttribute("cy") }));
  function nearest(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    const distance = (point) => Math.hypot(point.x - at.x, point.y - at.y);
    return points.reduce((best, point) => (distance(point) < distance(best) ? point : best)).dot;
  }
  plot.addEventListener("mousemove", (event) => {
    const dot = nearest(event);
    const [number, node, operator, , error, snr] = [...rows[dot.dataset.row - 1].cells].map((cell) => cell.textContent);
    plot.querySelector(".chosen")?.classList.remove("chosen");
    dot.classList.add("chosen");
    element("readout").textContent = `#${number} ${node} (${operator}): relative error ${error}, SNR ${snr}`;
  });
  plot.addEventListener("click", (event) => reveal(nearest(event).dataset.row - 1));
}

element("search").addEventListener("input", filter);
element("only-bad").addEventListener("change", filter);
element("previous").addEventListener("click", () => show(start - PAGE));
element("next").addEventListener("click", () => show(start + PAGE));
if (element("plot")) watch(element("plot"));
filter();
