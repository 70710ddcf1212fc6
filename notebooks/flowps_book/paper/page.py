"""The base class of a page whose conclusion stands above the cells that compute it."""

from itertools import zip_longest

from IPython.display import HTML, Markdown

from flowps_book.placeholder import reserve_output


class Page:
    """Reserve `output_count` outputs in the current cell, for a later cell to fill."""

    def __init__(self, output_count: int = 2) -> None:
        self._handles = [reserve_output() for _ in range(output_count)]

    def _fill_reserved(self, conclusion: str, *tables: HTML) -> None:
        """Display the Markdown `conclusion` and the `tables`, and blank any unused output."""
        for handle, output in zip_longest(self._handles, [Markdown(conclusion), *tables]):
            handle.update(output or Markdown(""))
