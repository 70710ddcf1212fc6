"""Display the page on the choices that the paper leaves open."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from IPython.display import display

from flowps.book.records import Run
from flowps.metrics import METHODS
from flowps.present import figure, table
from flowps_book.paper.figures import plot_open_choices
from flowps_book.paper.open_choices import CHOICES
from flowps_book.paper.page import Page
from flowps_book.paper.tables import RATES, TITLES, published
from flowps_book.words import apply_display_names, format_name_list

_KEYS, _MEASURES = ["table", "learner"], [*METHODS, *RATES]
#: The settings of the main tables, except for the draw.
_MAIN_CHOICES = {"n_top": 30, "scale": "log2", "marker_selection": "after equalising"}
_CHOICE_TITLES = {"n_top": "{} top genes", "scale": "{} values", "marker_selection": "markers {}"}


class OpenChoicesPage(Page):
    """The page that compares the paper's values with the range over the open choices."""

    def __init__(self) -> None:
        super().__init__(output_count=3)

    def show(self, record: Run) -> None:
        """Display the conclusion and the ranges at the top, and each choice's effect here."""
        variants = record.table
        paper = pd.concat(published(number).assign(table=number) for number in (1, 2, 3))
        ranges, effects = locate_paper_values(variants, paper), estimate_effects(variants)
        caption = (
            "The paper's values and our ranges. A range runs from the lowest to the highest median "
            "over the combinations of choices, under the 'published' protocol. SN and SP are with "
            f"FloWPS. {_describe_plan(record.settings['plan'])} {record.caption}"
        )
        self._fill_reserved(
            _state_findings(ranges, effects, variants),
            figure(
                plot_open_choices(variants, paper),
                "Figure O1",
                "The median AUC under each combination of choices, and the paper's value; from the "
                "run of Table O1.",
                alt="For each learner of Tables 1 to 3, a strip of our medians and the paper's.",
            ),
            table(
                apply_display_names(_format_ranges(ranges)), "Table O1", caption, download=ranges
            ),
        )
        caption = (
            "The effect of each choice. This is the change in the median from the main tables' "
            "setting, averaged over the other choices and then over the learners."
        )
        titles = TITLES | {"markers": "core markers"}
        signed = list(titles.values())
        display(table(effects.rename(columns=titles), "Table O2", caption, signed=signed))


def locate_paper_values(variants: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Locate each of the `paper`'s values below, inside or above the range of the `variants`."""
    keys = [*_KEYS, "measure"]
    values = variants.melt(_KEYS, _MEASURES, "measure").groupby(keys)["value"]
    ranges = paper.melt(_KEYS, _MEASURES, "measure", "paper").set_index(keys)
    ranges = ranges.join(values.agg(["min", "max"]).round(2), how="inner")
    position = pd.Series("inside", ranges.index).mask(ranges["paper"] > ranges["max"], "above")
    return ranges.assign(position=position.mask(ranges["paper"] < ranges["min"], "below"))


def estimate_effects(variants: pd.DataFrame) -> pd.DataFrame:
    """Compute the mean change that each alternative choice causes in each table."""
    rows = {}
    for number, table_rows in variants.groupby("table"):
        for choice, main in _MAIN_CHOICES.items():
            means = table_rows.groupby([choice, "learner"])[[*_MEASURES, "markers"]].mean()
            if main in means.index:
                for value in means.index.unique(choice).drop(main):
                    title = _CHOICE_TITLES[choice].format(value)
                    rows[number, title] = (means.loc[value] - means.loc[main]).mean()
    return pd.DataFrame(rows).T.rename_axis(["table", "choice"])


def _format_ranges(ranges: pd.DataFrame) -> pd.DataFrame:
    cells = ranges.apply("{0.paper:.2f}, {0.position} {0[min]:.2f}–{0[max]:.2f}".format, axis=1)
    return cells.unstack(sort=False).rename(columns=TITLES).rename_axis(columns=None)


def _describe_plan(plan: Mapping[str, Any]) -> str:
    steps = plan["steps"]
    grids = "; ".join(
        f"{count} for {format_name_list(name for name in steps if steps[name] == count)}"
        for count in dict.fromkeys(steps.values())
    )
    return (
        f"To limit the run time, {format_name_list(plan['first_draw_only'])} run on one draw only, "
        f"which narrows their ranges; Table 2's MLP is omitted; and the number of values of m and "
        f"of k is {grids}."
    )


def _state_findings(ranges: pd.DataFrame, effects: pd.DataFrame, variants: pd.DataFrame) -> str:
    findings = []
    subjects = {"plain AUCs": ["plain"], "AUCs with FloWPS": ["flowps"], "SN and SP values": RATES}
    for subject, measures in subjects.items():
        positions = ranges.loc[ranges.index.isin(measures, "measure"), "position"]
        inside, above, below = ((positions == name).sum() for name in ("inside", "above", "below"))
        findings.append(
            f"**{inside} of the paper's {len(positions)} {subject}** lie inside our range, "
            f"{above} above it and {below} below it."
        )
    number, choice = effects["flowps"].abs().idxmax()
    draws = variants.groupby([*_KEYS, *CHOICES[:-1]])["flowps"].agg(["min", "max", "size"])
    draws = draws[draws["size"] > 1]
    findings.append(
        f'**The largest effect** is that of "{choice}", which changes the median AUC with FloWPS '
        f"by {effects.loc[(number, choice), 'flowps']:+.2f} in Table {number} "
        "([Table O2](#table-o2)). The equalising draw alone typically moves it over a range of "
        f"{(draws['max'] - draws['min']).median():.2f}."
    )
    return "\n".join(f"- {finding}" for finding in findings)
