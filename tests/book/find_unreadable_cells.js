// Scroll each table sideways. List the values whose first character is covered while their last is
// visible, the columns that are never legible, and the row names that leave the viewport.
() => {
  const faults = new Set();
  const getTextBox = (cell) => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return range.getBoundingClientRect();
  };
  for (const container of document.querySelectorAll(".flowps-scroll")) {
    const { id } = container.closest("figure");
    const { left, right, width } = container.getBoundingClientRect();
    const cells = [...container.querySelectorAll("tbody :is(td, span)")].filter(
      (cell) => cell.textContent && cell.checkVisibility(),
    );
    const names = cells.filter((cell) => cell.matches(".row-name, .group-row span"));
    const values = cells.filter((cell) => cell.matches("td:not(.row-name, .text, .prose)"));
    const illegible = new Set(values);
    const columnStarts = [...container.querySelectorAll("tbody tr:last-child td")].map(
      (cell) => cell.getBoundingClientRect().left,
    );
    const pinned = names.filter((cell) => cell.matches("td"));
    const edge = Math.max(left, ...pinned.map((cell) => cell.getBoundingClientRect().right));
    container.style.scrollSnapType = "none";
    for (const offset of [...columnStarts.map((start) => start - edge), 12, 1e4]) {
      container.scrollLeft = offset;
      container.dispatchEvent(new Event("scroll"));
      for (const cell of names) {
        if (width && getTextBox(cell).left < left - 1) faults.add(`${id}: name out of view`);
      }
      for (const cell of values) {
        const box = getTextBox(cell);
        if (!cell.checkVisibility({ visibilityProperty: true })) continue;
        if (box.left < edge - 1 && box.right > edge) faults.add(`${id}: start of value covered`);
        else if (box.left >= edge - 1 && box.right <= right + 1) illegible.delete(cell);
      }
    }
    for (const cell of illegible) faults.add(`${id}: column ${cell.cellIndex} never legible`);
  }
  return [...faults];
}
