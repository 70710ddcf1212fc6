"""Established signatures that ``--signature NAME`` accepts.

Each gene list was taken from the implementation that its comment names, not from the paper.
"""

NAMED_SIGNATURES = {
    # Ayers et al. 2017, doi:10.1172/JCI91190, as in R/compute.IFNy.R of the R package easier
    # (olapuentesantana/easier at 4a1120d).
    "interferon-gamma": ("IFNG", "STAT1", "CXCL9", "CXCL10", "IDO1", "HLA-DRA"),
    # Rooney et al. 2015, doi:10.1016/j.cell.2014.12.033, as in R/compute.CYT.R of easier (3918bcb).
    "cytolytic-activity": ("GZMA", "PRF1"),
    # PAM50's proliferation score, as in R/NC_functions.R of the R package BreastSubtypeR
    # (JohanHartmanGroupBioteam/BreastSubtypeR at 0999403), where NDC80 is KNTC2 and NUF2 is CDCA1.
    "proliferation": (
        *("BIRC5", "CCNB1", "CDC20", "CEP55", "MKI67", "NDC80"),
        *("NUF2", "PTTG1", "RRM2", "TYMS", "UBE2C"),
    ),
}


def find_named_signature(argument: str) -> tuple[str, list[str]] | None:
    """Return the name and the members of ``NAME``, or of ``-NAME`` with reversed signs.

    Letter case is ignored, and a space or an underscore is a hyphen.

    >>> find_named_signature("-Cytolytic activity")
    ('low cytolytic-activity', ['-GZMA', '-PRF1'])
    """
    key = argument.strip().lower().replace(" ", "-").replace("_", "-")
    if (name := key.removeprefix("-")) not in NAMED_SIGNATURES:
        return None
    if name == key:
        return name, list(NAMED_SIGNATURES[name])
    return f"low {name}", [f"-{gene}" for gene in NAMED_SIGNATURES[name]]
