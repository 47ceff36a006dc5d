"use strict";

// A click on a heading sorts by its column, and another reverses that. Cells without a figure stay last.
function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

  const byText = (a, b) => sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  const byFigure = (a, b) =>
    ("order" in b.dataset) - ("order" in a.dataset) || sign * (a.dataset.order - b.dataset.order) || 0;
  const compare = heading.classList.contains("figure") ? byFigure : byText;
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
}

// Fades all in a figure but one entry of its legend, or with none, nothing.
function pickOut(figure, entry) {
  for (const part of figure.querySelectorAll("[data-entry]"))
    part.classList.toggle("faded", entry !== undefined && part.dataset.entry !== entry);
}

for (const heading of document.querySelectorAll("thead th")) heading.addEventListener("click", () => sortBy(heading));

for (const figure of document.querySelectorAll("figure")) {
  figure.addEventListener("mouseover", (event) => pickOut(figure, event.target.closest("[data-entry]")?.dataset.entry));
  figure.addEventListener("mouseleave", () => pickOut(figure));
}
