// Every table can be sorted. A long one is counted, searched and filtered, and shows its first rows until asked for all.

// What people type stands for what they read: a straight quote for a curly one, and a bare letter for an accented one.
function plain(text) {
  return text
    .replace(/[\u2018-\u201b\u02bc\u2032`\u00b4]/g, "'")
    .replace(/[\u201c-\u201f\u2033]/g, '"')
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
}

// The figure that a cell such as "84.2 (76.6 to 89.6)", "$0.14" or "better: +2.3, from..." is sorted by.
function figure(cell) {
  const found = !cell.matches(".text") && cell.textContent.match(/^(?:[a-z ]+: |\$|< )?([-+]?\d[\d,]*\.?\d*)/);
  return found ? Number(found[1].replaceAll(",", "")) : null;
}

function order(a, b, sign) {
  const [x, y] = [figure(a), figure(b)];
  if (x === null && y === null) return sign * a.textContent.localeCompare(b.textContent);
  return x === null ? 1 : y === null ? -1 : sign * (x - y);
}

class Listing {
  constructor(box) {
    this.box = box;
    this.table = box.querySelector("table");
    [this.search, this.count, this.more] = ["input", ".count", ".more"].map((name) => box.querySelector(name));
    this.filters = [...box.querySelectorAll("select")];
    this.all = false;
    const heads = [...this.table.tHead.rows[0].cells];
    this.rows = [...this.table.tBodies[0].rows].map((row) => {
      [...row.cells].forEach((cell, at) => (cell.dataset.name = heads[at].textContent));
      const searched = row.querySelector(".text") ?? row.cells[0];
      return { row, text: plain(searched.textContent), tags: (row.dataset.tags ?? "").split(" ") };
    });
    heads.forEach((head, at) => head.firstElementChild.addEventListener("click", () => this.sort(heads, at)));
    box.addEventListener("input", () => this.show());
    this.more?.addEventListener("click", () => {
      this.all = !this.all;
      this.show();
      if (!this.all) box.scrollIntoView();
    });
  }

  sort(heads, at) {
    const sign = heads[at].ariaSort === "ascending" ? -1 : 1;
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[at].ariaSort = sign > 0 ? "ascending" : "descending";
    this.rows.sort((a, b) => order(a.row.cells[at], b.row.cells[at], sign));
    this.table.tBodies[0].append(...this.rows.map(({ row }) => row));
    this.show();
  }

  choose(tags) {
    this.search.value = "";
    for (const filter of this.filters) {
      filter.value = [...filter.options].find((option) => tags.includes(option.value))?.value ?? "";
    }
    this.show();
  }

  show() {
    if (this.search) {
      const words = plain(this.search.value).split(/\s+/);
      const wanted = this.filters.map((filter) => filter.value).filter(Boolean);
      const first = Number(this.box.dataset.first);
      let found = 0;
      for (const { row, text, tags } of this.rows) {
        const fits = wanted.every((tag) => tags.includes(tag)) && words.every((word) => text.includes(word));
        found += fits;
        row.hidden = !fits || (found > first && !this.all);
      }
      const [shown, matching, total] = [this.all ? found : Math.min(found, first), found, this.rows.length].map(
        (number) => number.toLocaleString("en"),
      );
      const among = found < this.rows.length ? ` that match, among ${total}` : "";
      this.count.textContent = `Showing ${shown} of ${matching}${among}`;
      this.more.hidden = found <= first;
      this.more.textContent = this.all ? `Show only the first ${first}` : `Show all ${matching}`;
    }
    this.fit();
  }

  // On a phone, each row of a table that is too wide becomes a block, so that no column is squeezed or off the screen.
  fit() {
    this.table.className = "";
    if (innerWidth >= 800) return;
    const overflows = this.table.offsetWidth > this.box.clientWidth;
    this.table.className = "unwrapped";
    this.table.className = overflows || this.table.offsetWidth > 1.5 * this.box.clientWidth ? "stacked" : "";
  }
}

const listings = new Map([...document.querySelectorAll(".listing")].map((box) => [box.id, new Listing(box)]));
const showAll = () => listings.forEach((listing) => listing.show());

document.addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#"]');
  if (!link) return;
  const id = link.hash.slice(1);
  if (link.dataset.tags) listings.get(id)?.choose(link.dataset.tags.split(" "));
  document.getElementById(id)?.closest("details")?.setAttribute("open", "");
});

// After Back, the browser puts back what was typed only once this script has run, and sends no event for it.
for (const event of ["pageshow", "popstate"]) addEventListener(event, () => setTimeout(showAll));
let width = innerWidth;
addEventListener("resize", () => {
  if (width !== innerWidth) showAll(); // a phone changes its height whenever it scrolls
  width = innerWidth;
});
showAll();
