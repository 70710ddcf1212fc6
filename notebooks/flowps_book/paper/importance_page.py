"""Display the page of Tables 4 and 5, on the correlations between gene importances."""

from collections.abc import Mapping

import pandas as pd
from IPython.display import HTML, display

from flowps.metrics import METHODS
from flowps.present import figure, table
from flowps.result import Result
from flowps_book.paper import figures
from flowps_book.paper.agreement import EACH, KINDS
from flowps_book.paper.page import Page
from flowps_book.paper.sources import PAPER_COHORTS, PAPER_VALUES, Runs
from flowps_book.paper.tables import Test, compute_p_value, get_test_name, published
from flowps_book.words import apply_display_names, format_range


class ImportancePage(Page):
    """The page of Tables 4 and 5."""

    def show(
        self, runs: Runs, test: Test, example: Mapping[tuple[str, str], Mapping[str, Result]]
    ) -> None:
        """Display the conclusion and Table 4 at the top, and the other results here.

        The first item of `example`, from `compute_importances`, is plotted gene by gene.
        """
        keys = ["source", "first", "second", "method"]
        ours = _select_pairs(runs).groupby(keys, sort=False)[KINDS].median().reset_index()
        medians = pd.concat([published(4).assign(source=PAPER_VALUES), ours], ignore_index=True)
        caption = (
            "Correlations between two learners' importances. Each cell is the median Pearson/"
            "Spearman correlation. The last two columns count each cohort twice, equalised and at "
            f"its own class ratio. {runs.format_caption()}"
        )
        table_4 = _render_correlations(medians, keys[1:3], ["source", "method"], "Table 4", caption)
        self._fill_reserved(_state_findings(medians), table_4)
        display(
            figure(
                figures.plot_correlation_maps(medians),
                "Figure S3",
                "Table 4 in the paper's layout: with FloWPS above the diagonal, and plain below.",
                alt="Heat maps of the correlations between learners, in the paper and in our runs.",
            )
        )
        caption = (
            f"The mean correlation over all pairs of learners, with a {get_test_name(test)} test "
            "across the cohorts of Table 4, under both readings of the paper."
        )
        rises = apply_display_names(_test_mean_correlations(runs.rows, test))
        display(
            table(rises.set_index(["source", "classes", "reading", "kind"]), "Table I1", caption)
        )
        _show_cohort_correlations(runs, example)


def _state_findings(medians: pd.DataFrame) -> str:
    pearson = medians.pivot_table("pearson", ["source", "first", "second"], "method", sort=False)
    findings = "\n".join(
        f"- **{source.capitalize()}:** the median Pearson correlation is "
        f"{format_range(rows['plain'])} plain, and {format_range(rows['flowps'])} with FloWPS. It "
        f"rises for {(rows['flowps'] > rows['plain']).sum()} of {len(rows)} pairs of learners."
        for source, rows in pearson.groupby("source", sort=False)
    )
    return (
        f"{findings}\n\nA rise need not mean less overtraining: a dropped gene has importance 0 "
        "for every learner at once, and the importances of RR and BNB do not use the outcome. "
        "[The audit](10_audit.ipynb#tables-4-and-5) repeats the experiment on permuted outcomes."
    )


def _show_cohort_correlations(
    runs: Runs, example: Mapping[tuple[str, str], Mapping[str, Result]]
) -> None:
    """Display Table 5, the importances of the first cohort in `example`, and every correlation."""
    pairs = _select_pairs(runs)
    groups = pairs[pairs["method"] == "flowps"].groupby(["source", "cohort", "classes"], sort=False)
    statistics = groups[KINDS].agg(["min", "median", "mean", "max"])
    ours = statistics.rename_axis(columns=[None, "statistic"]).stack().reset_index()
    *paper_sources, chosen_source = runs.by_source
    on_paper = [published(5).assign(source=PAPER_VALUES), ours[ours["source"] == PAPER_COHORTS]]
    rows = pd.concat(on_paper)
    caption = "Correlations in each cohort. Pearson/Spearman, with FloWPS, over all learner pairs."
    if paper_sources:
        caption += f" {runs.format_caption(PAPER_COHORTS)}"
    display(_render_correlations(rows, ["cohort", "source"], ["statistic"], "Table 5", caption))
    rows, index = ours[ours["source"] == chosen_source], ["classes", "cohort"]
    caption = f"The same on other cohorts. {runs.format_caption(chosen_source)}"
    display(_render_correlations(rows, index, ["statistic"], "Table 5 continued", caption))
    (cohort, classes), results = next(iter(example.items()))
    display(
        figure(
            figures.plot_importances(results),
            "Figure S5",
            f"The importances in {cohort}, {classes}, as fractions of each learner's maximum; just "
            "computed. A point is one patient and one core marker.",
            alt="A scatter plot for each pair of learners, with points for plain and FloWPS.",
        )
    )
    values = apply_display_names(pairs).set_index(["cohort", "classes", "method"])
    display(table(values, "Table S4", "Every correlation behind Tables 4 and 5."))


def _select_pairs(runs: Runs) -> pd.DataFrame:
    """Select the correlations over all patients and genes, which Tables 4 and 5 use."""
    rows = runs.rows
    return rows[rows["reading"] == EACH].drop(columns="reading")


def _test_mean_correlations(pairs: pd.DataFrame, test: Test) -> pd.DataFrame:
    """Test across cohorts whether FloWPS changes the mean correlation over all pairs."""
    keys = ["reading", "source", "classes"]
    means = pairs.groupby([*keys, "cohort", "method"], sort=False)[KINDS].mean()
    rows = []
    for key, group in means.groupby(keys, sort=False):
        for kind in KINDS:
            plain, flowps = (group[kind].xs(method, level="method") for method in METHODS)
            p = compute_p_value(plain, flowps, test)
            rows.append((*key, kind, len(plain), plain.mean(), flowps.mean(), p))
    return pd.DataFrame(rows, columns=[*keys, "kind", "cohorts", *METHODS, "p"])


def _render_correlations(
    rows: pd.DataFrame, index: list[str], columns: list[str], label: str, caption: str
) -> HTML:
    """Render Pearson/Spearman in one cell, as the paper does; the download separates them."""
    numbers = rows.pivot_table(KINDS, index, columns, sort=False)
    numbers = numbers.reindex(numbers.index.unique(0), level=0)
    pearson, spearman = (numbers[kind].map("{:z.2f}".format, "ignore") for kind in KINDS)
    cells = pearson.astype("string") + "/" + spearman.astype("string")
    return table(apply_display_names(cells), label, caption, download=apply_display_names(numbers))
