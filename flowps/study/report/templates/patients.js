// Filter, sort and paginate each table of patients. Only the visible rows are in the DOM, for speed.
for (const container of document.querySelectorAll(".flowps-report .patients:not(.initialised)")) {
  const INITIAL_ROW_LIMIT = 25;
  const tableBody = container.querySelector("tbody");
  const searchInput = container.querySelector("input");
  const statusLabel = container.querySelector("[role=status]");
  const showMoreButton = container.querySelector(".controls button");
  const headers = [...container.querySelectorAll("thead th")];
  const compareText = new Intl.Collator("en", { numeric: true }).compare;
  const formatCount = (items) => items.length.toLocaleString("en");
  // Ignore letter case and accents. Unicode does not decompose the letters in the table.
  const BASE_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", ı: "i" };
  const normaliseText = (text) =>
    text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/\P{ASCII}/gu, (letter) => BASE_LETTERS[letter] ?? letter);
  const rows = [...tableBody.rows].map((element) => {
    const cells = [...element.cells];
    return {
      element,
      texts: cells.map((cell) => normaliseText(cell.textContent.trim())),
      sortKeys: cells.map((cell) => ("value" in cell.dataset ? Number(cell.dataset.value) : cell.textContent)),
    };
  });
  let rowLimit = INITIAL_ROW_LIMIT;
  let sortsByRelevance = true;

  // A whole cell ranks above a whole word, a prefix and a substring. The first column, of ids, breaks ties.
  const scoreCell = (text, term) => {
    const start = text.indexOf(term);
    if (start < 0) return 0;
    if (text === term) return 4;
    const isBoundary = (index) => !/[\p{L}\p{N}]/u.test(text[index] ?? "");
    return 1 + isBoundary(start - 1) + (isBoundary(start - 1) && isBoundary(start + term.length));
  };
  const scoreRow = (row, term) =>
    Math.max(...row.texts.map((text, index) => scoreCell(text, term) * (index ? 1 : 1.1)));

  const findMatches = () => {
    const terms = normaliseText(searchInput.value).split(",").map((term) => term.trim()).filter(Boolean);
    const matches = rows
      .map((row) => ({ row, scores: terms.map((term) => scoreRow(row, term)) }))
      .filter(({ scores }) => scores.every(Boolean));
    const sumScores = ({ scores }) => scores.reduce((sum, score) => sum + score, 0);
    if (sortsByRelevance) matches.sort((first, second) => sumScores(second) - sumScores(first));
    return matches.map(({ row }) => row);
  };

  const renderRows = (limit = rowLimit) => {
    const matches = findMatches();
    const visibleRows = matches.slice(0, limit);
    tableBody.replaceChildren(...visibleRows.map((row) => row.element));
    const suffix = matches.length < rows.length ? ` that match, among ${formatCount(rows)}` : "";
    statusLabel.textContent = `Showing ${formatCount(visibleRows)} of ${formatCount(matches)}${suffix}`;
    showMoreButton.hidden = visibleRows.length === matches.length;
  };

  const sortRows = (columnIndex) => {
    const sign = headers[columnIndex].ariaSort === "ascending" ? -1 : 1;
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[columnIndex].ariaSort = sign > 0 ? "ascending" : "descending";
    sortsByRelevance = false;
    rows.sort((first, second) => {
      const a = first.sortKeys[columnIndex], b = second.sortKeys[columnIndex];
      if (a === "" || b === "") return (a === "") - (b === ""); // empty cells are last in either order
      return sign * (typeof a === "number" ? a - b : compareText(a, b));
    });
    renderRows();
  };

  headers.forEach((header, columnIndex) => header.addEventListener("click", () => sortRows(columnIndex)));
  searchInput.addEventListener("input", () => { rowLimit = INITIAL_ROW_LIMIT; sortsByRelevance = true; renderRows(); });
  showMoreButton.addEventListener("click", () => { rowLimit *= 10; renderRows(); });
  addEventListener("beforeprint", () => renderRows(Infinity));
  addEventListener("afterprint", () => renderRows());
  container.querySelector(".controls").hidden = false;
  container.classList.add("initialised");
  renderRows();
}
