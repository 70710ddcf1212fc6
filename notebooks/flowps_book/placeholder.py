"""Show a chapter's conclusion above the cells that compute it."""

from IPython.display import DisplayHandle, Markdown


def reserve_output() -> DisplayHandle:
    """Display a placeholder, which a later cell replaces by calling ``update`` on the result."""
    handle = DisplayHandle()
    handle.display(Markdown("*This result appears once the cells below have run.*"))
    return handle
