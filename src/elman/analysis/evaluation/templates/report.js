// The report is complete without this script, which adds its controls.

function parseCell(cell) {
  if (!cell.classList.contains("number")) return cell.textContent;
  const value = parseFloat(cell.textContent.replaceAll(",", ""));
  return Number.isNaN(value) ? -1 : value; // an undefined score sorts as the worst
}

function sortTable(header) {
  const table = header.closest("table");
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const cell of header.parentElement.cells) cell.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const entries = [...table.tBodies[0].rows].map((row) => [parseCell(row.cells[header.cellIndex]), row]);
  entries.sort(([a], [b]) => sign * (typeof a === "string" ? a.localeCompare(b) : a - b));
  table.tBodies[0].replaceChildren(...entries.map(([, row]) => row));
}

for (const header of document.querySelectorAll("#labels thead th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortTable(header));
  header.append(button);
}

const targetInput = document.querySelector("#target");
const coveragePoints = JSON.parse(targetInput.dataset.coverage);

function formatPercent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

function describeThreshold() {
  if (!targetInput.checkValidity()) return "Enter an accuracy from 0 to 100.";
  const point = coveragePoints.find(({ accuracy }) => accuracy >= targetInput.valueAsNumber / 100);
  if (!point) return "No threshold reaches this accuracy.";
  return (
    `A threshold of ${point.min_probability.toFixed(2)} labels ${formatPercent(point.coverage)} ` +
    `of the rows, with an accuracy of ${formatPercent(point.accuracy)}.`
  );
}

function showThreshold() {
  document.querySelector("#threshold").textContent = describeThreshold();
}

targetInput.addEventListener("input", showThreshold);
showThreshold();

document.querySelector("#percent").addEventListener("change", () => {
  for (const cell of document.querySelectorAll(".matrix [data-alternate]")) {
    [cell.textContent, cell.dataset.alternate] = [cell.dataset.alternate, cell.textContent];
  }
});

for (const control of document.querySelectorAll(".control")) control.hidden = false;
