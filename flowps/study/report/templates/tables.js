// Hide each value whose start is scrolled out of view: without its sign or first digit it would mislead.
for (const container of document.querySelectorAll(".flowps-report .scroll:not(.initialised)")) {
  const hideClippedValues = () => {
    const { left } = container.getBoundingClientRect();
    const pinnedWidth = container.querySelector("th[scope=row]")?.offsetWidth ?? 0;
    const headers = [...container.querySelectorAll("thead th")];
    const isClipped = headers.map(
      (header) => container.scrollLeft > 0 && header.getBoundingClientRect().left < left + pinnedWidth - 1,
    );
    for (const cell of container.querySelectorAll("td:not(.long)")) {
      cell.classList.toggle("clipped", isClipped[cell.cellIndex]);
    }
    container.style.setProperty("--pinned-width", `${pinnedWidth}px`);
  };
  container.addEventListener("scroll", hideClippedValues);
  new ResizeObserver(hideClippedValues).observe(container);
  new MutationObserver(hideClippedValues).observe(container.querySelector("tbody"), { childList: true });
  container.classList.add("initialised");
}
