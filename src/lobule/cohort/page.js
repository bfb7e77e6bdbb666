const body = document.querySelector("tbody");
const rows = [...body.rows];
const headings = [...document.querySelectorAll("thead th")];
const search = document.querySelector("#search");
const words = new Intl.Collator(undefined, { numeric: true }).compare;

function compare(a, b) {
  return Number.isNaN(a - b) ? words(a, b) : a - b;
}

function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const keyed = rows.map((row) => {
    const cell = row.cells[heading.cellIndex];
    return [cell.dataset.key ?? cell.textContent.trim(), row];
  });
  // Empty cells come last in either direction.
  keyed.sort(([a], [b]) => (a && b ? direction * compare(a, b) : !a - !b));
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
}

function filter() {
  const wanted = search.value.trim().toLowerCase();
  const group = document.querySelector("[name=group]:checked").value;
  for (const row of rows) {
    const matches = row.textContent.toLowerCase().includes(wanted);
    row.hidden = !matches || (group !== "" && !row.classList.contains(group));
  }
  document.querySelector("#nothing").hidden = rows.some((row) => !row.hidden);
}

for (const heading of headings) {
  heading.querySelector("button")?.addEventListener("click", () => sortBy(heading));
}
document.addEventListener("input", filter);
