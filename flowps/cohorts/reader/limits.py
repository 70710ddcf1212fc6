"""The limits on the size of a table."""

from flowps.errors import InputError

MAX_SAMPLES, MAX_GENES = 5_000, 100_000
#: The allowance for rows and columns that are neither samples nor genes.
MAX_METADATA = 100


def validate_size(sample_count: int, gene_count: int) -> None:
    """Raise InputError if either count exceeds its limit."""
    if sample_count > MAX_SAMPLES or gene_count > MAX_GENES:
        raise InputError(
            f"The table is too large: the limits are {MAX_SAMPLES:,} samples and "
            f"{MAX_GENES:,} genes. Filter it first, without using the outcome."
        )


def validate_shape(row_count: int, column_count: int, genes_in: str | None = None) -> None:
    """Raise InputError if a table of this shape is too large in every possible orientation."""
    shapes = {"columns": (row_count, column_count), "rows": (column_count, row_count)}
    sample_count, gene_count = shapes.get(genes_in or "", min(shapes.values()))
    validate_size(sample_count - MAX_METADATA, gene_count - MAX_METADATA)
