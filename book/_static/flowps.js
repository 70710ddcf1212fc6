// Adds to the theme: pinned row names, a list of tables, figure zoom, and search ranking.

// Row names may cover this fraction of a table's visible width.
const MAX_PINNED_FRACTION = 0.45;
// An exact match with a heading of these pages ranks first in the search.
const REFERENCE_PAGES = ["glossary", "cohort_guide"];

function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

function getDataRows(container) {
  return [...container.querySelectorAll("tbody tr:not(.group-row)")];
}

/** Insert a heading row above each group of rows, with all index levels but the last. */
function insertGroupRows(container, levelCount) {
  let names = [];
  let previousTitle;
  for (const row of getDataRows(container)) {
    // A blank cell repeats the name above it.
    names = [...row.cells].slice(0, levelCount).map((cell, level) => cell.textContent || names[level]);
    const title = names.filter(Boolean).join(" · ");
    if (title === previousTitle) continue;
    previousTitle = title;
    const heading = createElement("th", { colSpan: row.cells.length - levelCount }, createElement("span", {}, title));
    row.before(createElement("tr", { className: "group-row" }, heading));
  }
}

/** Pin the index columns. If they are too wide, the outer levels become heading rows. */
function pinRowNames(container) {
  const indexCells = [...(getDataRows(container)[0]?.cells ?? [])].slice(0, container.dataset.names);
  const columns = indexCells.map((_, index) => container.querySelectorAll(`.col${index}:not([colspan])`));
  const measureWidths = () => indexCells.map((cell) => cell.getBoundingClientRect().width);
  const maxWidth = MAX_PINNED_FRACTION * container.clientWidth;
  columns.forEach((cells, index) => {
    for (const cell of cells) cell.classList.add("row-name", index < columns.length - 1 ? "outer" : "inner");
  });

  container.classList.remove("compact");
  const indexWidth = measureWidths().reduce((sum, width) => sum + width, 0);
  if (container.scrollWidth > container.clientWidth && indexWidth > maxWidth) {
    container.classList.add("compact");
    if (columns.length > 1 && !container.querySelector(".group-row")) insertGroupRows(container, columns.length - 1);
  }
  container.style.setProperty("--max-pinned-width", `${maxWidth}px`);
  let offset = 0;
  measureWidths().forEach((width, index) => {
    for (const cell of columns[index]) cell.style.left = `${offset}px`;
    offset += width;
  });
  container.style.setProperty("--pinned-width", `${offset}px`);
  hideClippedValues(container);
}

/** Hide each value whose start is out of view: without its sign or first digit it would mislead. */
function hideClippedValues(container) {
  const rows = getDataRows(container);
  const cells = [...(rows.findLast((row) => row.checkVisibility())?.cells ?? [])];
  const pinnedCells = cells.filter((cell) => cell.matches(".row-name"));
  const visibleLeft = Math.max(
    container.getBoundingClientRect().left,
    ...pinnedCells.map((cell) => cell.getBoundingClientRect().right),
  );
  const isClipped = cells.map((cell) => cell.getBoundingClientRect().left < visibleLeft - 2);
  for (const row of rows) {
    for (const cell of row.querySelectorAll("td:not(.row-name, .prose)")) {
      cell.classList.toggle("clipped", Boolean(isClipped[cell.cellIndex]));
    }
  }
}

function initialiseTables() {
  // Deferred by a frame, because pinning resizes the observed element.
  const observer = new ResizeObserver((entries) =>
    requestAnimationFrame(() => entries.forEach(({ target }) => pinRowNames(target))),
  );
  for (const container of document.querySelectorAll(".flowps-scroll[data-names]")) {
    for (const heading of container.querySelectorAll("thead th[colspan]")) {
      heading.append(createElement("span", {}, ...heading.childNodes));
    }
    observer.observe(container);
  }
  for (const container of document.querySelectorAll(".flowps-scroll")) {
    container.addEventListener("scroll", () => hideClippedValues(container));
  }
}

/** List the tables in the page's contents. Sphinx cannot, since they are in cell outputs. */
function addTablesToContents() {
  const entries = [...document.querySelectorAll("article figure[id^='table-']")].map((figure) => {
    const title = figure.querySelector("figcaption").textContent.replace(/\s+/g, " ").trim();
    const link = createElement("a", { className: "nav-link", href: `#${figure.id}`, title }, createElement("span", {}, title));
    return createElement("li", { className: "nav-item toc-entry" }, link);
  });
  if (!entries.length) return;
  const list = createElement("ul", { className: "nav section-nav flex-column" }, ...entries);
  const heading = createElement("div", { className: "tocsection onthispage" }, "Tables");
  const navigation = createElement("nav", { className: "page-toc flowps-tables", ariaLabel: "Tables" }, list);
  // On a narrow viewport the contents are in a dialog, which would cover the table.
  list.addEventListener("click", () => list.closest("dialog")?.close());
  document.querySelector(".sidebar-secondary-item")?.append(heading, navigation);
}

function enlargeImage(image) {
  const closeButton = createElement("button", {}, "Close");
  const enlarged = createElement("img", { src: image.src, alt: image.alt });
  const dialog = createElement("dialog", { className: "flowps-zoom" }, closeButton, enlarged);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

function initialiseFigures() {
  for (const image of document.querySelectorAll(".flowps-figure img")) {
    image.classList.add("zoomable");
    image.tabIndex = 0;
    image.addEventListener("click", () => enlargeImage(image));
    // Not keyup, which also reaches the image after Enter has closed the dialog.
    image.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or the same key press would activate Close
      if (!event.repeat) enlargeImage(image);
    });
  }
}

/** Configure Sphinx's `Scorer` and `Search`, which only the search page loads. */
function configureSearch() {
  if (typeof Search === "undefined") return;
  Scorer.score = ([page, , anchor, , score]) =>
    REFERENCE_PAGES.includes(page) && anchor && score >= Scorer.title ? score + 100 : score;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    const excluded = "pre, script, style, summary, iframe, .math, .headerlink, .viewcode-link, .flowps-source";
    for (const element of page.querySelectorAll(excluded)) element.remove();
    const section = anchor ? page.getElementById(anchor.slice(1)) : null;
    return (section ?? page.querySelector("article")).textContent.replace(/\s+/g, " ");
  };
}

// This script precedes Sphinx's searchtools.js, so this listener runs before the search starts.
document.addEventListener("DOMContentLoaded", () => {
  configureSearch();
  initialiseTables();
  addTablesToContents();
  initialiseFigures();
});
