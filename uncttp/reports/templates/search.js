const rows = [...document.querySelectorAll("#texts tbody tr")].map((row) => [row, row.textContent.toLowerCase()]);
const [search, category, count] = ["search", "category", "count"].map((id) => document.getElementById(id));

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const [row, text] of rows) {
    const fits = ["", row.dataset.category, row.dataset.group].includes(category.value);
    row.hidden = !(fits && words.every((word) => text.includes(word)));
  }
  count.textContent = `${rows.filter(([row]) => !row.hidden).length} of ${rows.length} shown`;
}

search.addEventListener("input", filter);
category.addEventListener("change", filter);
filter();
