"""The catalogue of the paper's cohorts, which FLOWPS_DATA/catalogue.toml can extend."""

import tomllib
from dataclasses import dataclass, field

import pandas as pd

from flowps._io.files import ASSETS, get_cohorts_directory
from flowps.errors import InputError

_CHOICES = {
    "source": ("GEO", "TCGA", "TARGET"),
    "scale": ("log2", "linear", "unknown"),
    "symbols": ("annot", "gene_assignment", "none"),
}


@dataclass(frozen=True)
class CatalogueEntry:
    """One cohort of the catalogue. book/manual/cohorts.md documents the fields."""

    name: str
    platform: str
    responder: str
    non_responder: str
    outcome: str = ""
    source: str = "GEO"
    scale: str = "unknown"
    derive: dict[str, list[str]] = field(default_factory=dict)
    keep: dict[str, str] = field(default_factory=dict)
    counts: list[int] = field(default_factory=list)
    tolerance: int = 0
    # GEO
    matrix: str = ""
    symbols: str = "annot"
    supplement: str = ""
    skip_lines: int = 0
    probe_column: str = ""
    probe_platform: str = ""
    # TCGA and TARGET
    projects: list[str] = field(default_factory=list)
    sample_codes: list[str] = field(default_factory=list)
    workbooks: dict[str, str] = field(default_factory=dict)
    horizon_days: int = 0
    # The paper's Table 6, and descriptive text
    row: int = 0
    paper_counts: list[int] = field(default_factory=list)
    reading: dict[str, str] = field(default_factory=dict)
    equalised: bool = False
    stand_in: str = ""
    disease: str = ""
    rule: str = ""
    certainty: str = ""
    note: str = ""
    citation: str = ""

    def __post_init__(self) -> None:
        """Validate the fields that have a fixed set of values."""
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(
                    f"{name} of {self.name} must be one of {', '.join(choices)}, got {value!r}"
                )


def load_catalogue() -> dict[str, CatalogueEntry]:
    """Load the entries by id: the rows of Table 6 in order, then the user's entries."""
    defaults = tomllib.loads((ASSETS / "data" / "catalogue.toml").read_text("utf-8"))
    user_path = get_cohorts_directory() / "catalogue.toml"
    try:
        overrides = tomllib.loads(user_path.read_text("utf-8-sig") if user_path.is_file() else "")
        return {
            name: CatalogueEntry(name, **defaults.get(name, {}) | overrides.get(name, {}))
            for name in defaults | overrides
        }
    except (TypeError, ValueError) as error:
        raise InputError(f"{user_path} is not a valid catalogue ({error}). Correct it.") from error


def describe() -> pd.DataFrame:
    """Return the descriptive fields of the catalogue, with one row per cohort."""
    fields = ["name", "source", "platform", "disease", "rule", "certainty", "note", "citation"]
    table = pd.DataFrame(map(vars, load_catalogue().values()))
    return table[fields].rename(columns={"name": "id"})
