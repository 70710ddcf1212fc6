"""The switches of a protocol, and their three presets."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from flowps.grid import Grid


@dataclass(frozen=True)
class Protocol:
    """The settings for computing held-out scores. Change a preset with `dataclasses.replace`.

    Attributes
    ----------
    name : str
        The label in tables and reports.
    markers_in_fold : bool
        Select the markers on the training fold, not on all patients.
    scores : {"continuous", "votes"}
        What each window contributes; see `flowps.loo_lattice`.
    shared_lattice : bool
        Take each patient's (m, k) from one leave-one-out lattice, without that patient's column,
        rather than from a lattice of the training fold.
    folds : int or None
        The number of outer folds. None is leave-one-out, with the scores pooled.
    repeats : int
        The number of times that the folds are drawn.
    tau : {"inner", "inner_subset", "same", None}
        The scores on which each fold's threshold τ is chosen. "inner" cross-validates the fold's
        training set; "inner_subset" does too, but scores only about 400 of its rows. "same" takes
        the scores that τ is applied to, and is optimistic. None chooses no τ.
    n_top : int or None
        Passed to `CoreMarkers`; None keeps all genes.
    grid : flowps.grid.Grid
        The values of m and k, as in ``Grid(m_values=[0, 5], k_values=[30, 40])``.
    confidence : float
        A cell is accountable if its AUC exceeds this fraction of the best.
    metric : {"euclidean", "manhattan", "correlation"} or callable
        The distance that selects a window's neighbours; see `flowps.FloWPSClassifier`.
    """

    name: str
    markers_in_fold: bool = True
    scores: str = "continuous"
    shared_lattice: bool = False
    folds: int | None = 5
    repeats: int = 3
    tau: str | None = "inner"
    n_top: int | None = 30
    grid: Grid = field(default_factory=Grid)
    confidence: float = 0.9
    metric: str | Callable = "euclidean"

    def __post_init__(self) -> None:
        """Reject invalid combinations of switches."""
        if self.tau not in (rules := ("inner", "inner_subset", "same", None)):
            raise ValueError(f"tau must be one of {rules}; got {self.tau!r}.")
        is_inner = self.tau in ("inner", "inner_subset")
        if self.shared_lattice and (self.markers_in_fold or self.folds or is_inner):
            raise ValueError(
                "A shared lattice has no training folds; it requires markers_in_fold=False, "
                "folds=None and tau='same' or None."
            )
        if is_inner and not self.folds:
            raise ValueError("Pooled leave-one-out (folds=None) requires tau='same' or None.")


NESTED = Protocol("nested")
DESCRIBED = Protocol("described", markers_in_fold=False, folds=None, tau="same")
PUBLISHED = replace(
    DESCRIBED, name="published", scores="votes", shared_lattice=True, grid=Grid(None, None, 1)
)
PROTOCOLS = {protocol.name: protocol for protocol in (NESTED, DESCRIBED, PUBLISHED)}
