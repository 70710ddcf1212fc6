"""Install notebooks/flowps_book as a top-level package.

No hatch setting does this: `sources` would install it with the notebooks, and `force-include`
would add a copy to an editable installation, where it would shadow the user's edits.
"""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BookPackageHook(BuildHookInterface):
    """Build hook that adds `flowps_book` to non-editable wheels."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add the package to `build_data` unless `version` is "editable"."""
        if version != "editable":
            build_data["force_include"]["notebooks/flowps_book"] = "flowps_book"
