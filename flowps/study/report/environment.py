"""The Jinja environment of the report's templates."""

from contextlib import suppress
from functools import cache

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket

from flowps import __version__
from flowps.formatting import format_interval, format_p_value
from flowps.notes import Note
from flowps.study.report import analyses, figures, tables, text
from flowps.study.report.outcome import OUTCOME_MEANING


class _OptionalBytecodeCache(FileSystemBytecodeCache):
    """Compiled templates in a private temporary directory. A full disk only loses the speed-up."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def create_environment() -> Environment:
    """Create the environment, with the modules and functions that the templates call."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    with suppress(OSError, RuntimeError):  # no private temporary directory
        environment.bytecode_cache = _OptionalBytecodeCache(pattern=f"flowps-{__version__}-%s")
    environment.globals |= {
        "analyses": analyses,
        "figures": figures,
        "tables": tables,
        "text": text,
        "format_interval": format_interval,
        "format_p_value": format_p_value,
        "OUTCOME_MEANING": OUTCOME_MEANING,
    }
    environment.filters |= {"format_count": "{:,}".format, "join_words": text.join_words}
    environment.tests["note"] = lambda value: isinstance(value, Note)
    return environment
