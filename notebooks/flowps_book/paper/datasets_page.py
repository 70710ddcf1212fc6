"""Display the page of Table 6, on the cohorts and their core markers."""

import pandas as pd
from IPython.display import display

from flowps.cohorts import EMBEDDED
from flowps.cohorts.catalogue import describe, load_catalogue
from flowps.cohorts.directory import EXTRACTS
from flowps.present import table
from flowps_book.paper.cohorts import is_equalised_in_paper
from flowps_book.paper.page import Page
from flowps_book.paper.sources import PAPER_COHORTS, PAPER_VALUES, Runs
from flowps_book.paper.tables import published

SAME_PATIENTS, APPROXIMATION, STAND_IN = STANDINGS = "same patients", "approximation", "stand-in"
_SIZE_COLUMNS = ["good", "poor", "genes", "markers"]
_YES_NO = {True: "yes", False: "no"}


def classify_standing(name: str, class_sizes: list[int]) -> str:
    """Classify a copy of one of the paper's cohorts, from its class sizes before equalising.

    A TARGET cohort is a stand-in, because the paper does not give its rule for the outcome.

    >>> classify_standing("GSE5122", [13, 44]), classify_standing("GSE41998", [34, 87])
    ('same patients', 'approximation')
    """
    entry = next(
        entry for entry in load_catalogue().values() if name in (entry.name, entry.stand_in)
    )
    if entry.source == "TARGET":
        return STAND_IN
    return SAME_PATIENTS if class_sizes == entry.paper_counts else APPROXIMATION


class DatasetsPage(Page):
    """The page of Table 6."""

    def show(self, runs: Runs) -> None:
        """Display the conclusion and Table 6 at the top, and the core markers here."""
        rows, paper = runs.rows, published(6).set_index("cohort")
        copies = rows[rows["source"] == PAPER_COHORTS].set_index("cohort")
        class_sizes = copies[["all good", "all poor"]].to_numpy().tolist()
        standings = map(classify_standing, copies.index, class_sizes, strict=True)
        copies = copies.assign(standing=list(standings))
        caption = (
            "The paper's cohorts and our copies. Responders (R) and non-responders (NR) are "
            "counted after equalising, where the paper equalised. A dash marks a cohort that we do "
            "not have; our TARGET-20 represents both of the paper's. Preselected genes were chosen "
            "upstream with these patients' outcomes."
        )
        if on_paper := runs.by_source.get(PAPER_COHORTS):
            caption += f" Core markers: {on_paper.label}."
        table_6 = table(_join_cohort_sizes(copies, paper), "Table 6", caption)
        self._fill_reserved(_state_standings(copies, paper) if on_paper else "", table_6)

        *_, chosen = runs.by_source.values()
        sizes = chosen.table.set_index(["classes", "cohort"])[[*_SIZE_COLUMNS, "core markers"]]
        caption = f"Class sizes and core markers of the chosen cohorts. They were {chosen.label}."
        display(table(sizes, "Table D4", caption))
        if on_paper:
            caption = "Core markers of the paper's cohorts. They are from the run of Table 6."
            display(table(copies[["core markers"]], "Table D5", caption))

    def show_labelling_rules(self) -> None:
        """Display how ``flowps fetch`` labels each of the paper's cohorts."""
        names = [entry.name for entry in load_catalogue().values() if entry.row]
        catalogue = describe().set_index("id").loc[names]
        credit = catalogue["citation"].str.removesuffix(" of Tkachev et al. 2020")
        catalogue["rule"] += " " + catalogue["note"] + " Data: " + credit + "."
        caption = (
            "Labelling rules. The data belong to the studies that deposited them; the reference "
            "numbers are the paper's."
        )
        display(table(catalogue[["disease", "platform", "rule", "certainty"]], "Table D1", caption))

    def show_extracts(self) -> None:
        """Display the origin of the largest known extract of each of the paper's cohorts."""
        names = (entry.stand_in or entry.name for entry in load_catalogue().values() if entry.row)
        largest = {name: EXTRACTS.get(f"{name}/larger", EXTRACTS.get(name)) for name in names}
        extracts = pd.DataFrame({name: copy for name, copy in largest.items() if copy}).T
        extracts = extracts.assign(preselected=extracts["preselected"].map(_YES_NO))
        caption = "The extracts and their public origins. None is distributed with this book."
        columns = ["origin", "preselected", "notes"]
        display(table(extracts[columns].rename_axis("extract"), "Table D2", caption))

    def show_embedded_cohorts(self) -> None:
        """Display the disease, horizon and study of each embedded cohort."""
        embedded = pd.DataFrame(EMBEDDED).T.rename_axis("cohort")
        embedded = embedded.assign(
            horizon=embedded["horizon"].astype(str) + " " + embedded["unit"],
            study=embedded["study"]
            + embedded["confirmed"].map({True: "", False: " (unconfirmed)"}),
        )
        caption = "The embedded cohorts and the studies that collected them."
        display(table(embedded[["disease", "horizon", "study"]], "Table D3", caption))


def _join_cohort_sizes(copies: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """Put our `copies` beside the `paper`'s cohorts, with the equalised cohorts first."""
    titles = {"good": "R", "poor": "NR", "responders": "R", "non-responders": "NR"}
    status = copies[["standing"]].assign(preselected=copies["preselected"].map(_YES_NO))
    groups = {
        "our copy": status.join(copies[_SIZE_COLUMNS].astype("Int64")),
        PAPER_VALUES: paper.drop(columns="cases").astype("Int64"),
    }
    joined = pd.concat(groups, axis=1).rename(columns=titles).rename_axis("cohort")
    names = paper.index.union(copies.index, sort=False)
    return joined.reindex(sorted(names, key=lambda name: not is_equalised_in_paper(name)))


def _state_standings(copies: pd.DataFrame, paper: pd.DataFrame) -> str:
    counts = copies["standing"].value_counts().reindex(STANDINGS, fill_value=0)
    return (
        f"We have copies of {len(copies)} cohorts. Each has one of three standings:\n\n"
        f"- **Same patients** ({counts[SAME_PATIENTS]}): the same study, with exactly the paper's "
        "class sizes.\n"
        f"- **Approximation** ({counts[APPROXIMATION]}): the same study and outcome, but more or "
        "fewer patients, or our own equalising draw.\n"
        f"- **Stand-in** ({counts[STAND_IN]}): our own definition of the outcome, because the "
        "paper gives none.\n\n"
        f"{(~copies['preselected']).sum()} copies have no known preselection of genes, and so "
        f"allow a leak-free estimate. We find {copies['markers'].min()} to "
        f"{copies['markers'].max()} core markers in a cohort; the paper has "
        f"{paper['markers'].min()} to {paper['markers'].max()}."
    )
