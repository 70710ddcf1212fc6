"""The model file: written with a checksum, validated on reading, and migrated from old formats."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import asdict, replace

from flowps._io.files import format_versioned_json, read_versioned_json
from flowps.cohorts.counts import AS_GIVEN, LOG
from flowps.errors import InputError
from flowps.notes import decode_note, encode_note, migrate_note
from flowps.study.model.sample_digests import SampleDigests
from flowps.study.model.scale import Scale
from flowps.study.model.schema import DEFAULT_BALANCE, ModelSchema
from flowps.study.model.scorers import Windows
from flowps.study.model.shift import ShiftDetector

_FORMAT_VERSION = 3
_NOTE_FIELDS = "caveats", "notes"


def serialise_model(model: ModelSchema) -> str:
    """Return the text of the model file."""
    fields = asdict(model) | {"notes": model.notes if model.scorer.stores_sample_ids else []}
    fields |= {name: [encode_note(note) for note in fields[name]] for name in _NOTE_FIELDS}
    content = msgspec.to_builtins(fields, enc_hook=str) | {"sha256": _compute_checksum(fields)}
    return format_versioned_json("model", _FORMAT_VERSION, content)


def read_model[M: ModelSchema](path: Path, model_type: type[M]) -> M:
    """Read a model file of any format version as `model_type`."""
    content = read_versioned_json(path, "model", _FORMAT_VERSION)
    try:
        if "logged" in content:  # only format 1 has this key
            return _migrate_format_2(_convert(_migrate_format_1(content), model_type))
        checksum = content.pop("sha256")
        model = _convert(content, model_type)
        # The converted values are checked, so a JSON tool may rewrite 1.0 as 1.
        fields = {name: getattr(model, name) for name in content} | {"caveats": content["caveats"]}
        if _compute_checksum(fields) != checksum:
            raise ValueError("it was modified after it was written")
        return model if "shift_detectors" in content else _migrate_format_2(model)
    except (msgspec.ValidationError, TypeError, LookupError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause}. Restore it, or fit it again.") from error


def _convert[M: ModelSchema](content: dict[str, Any], model_type: type[M]) -> M:
    """Validate the file's `content`, and decode its notes."""
    defaults: dict[str, list] = {"shift_detectors": []}
    model = msgspec.convert(defaults | content | dict.fromkeys(_NOTE_FIELDS, ()), model_type)
    return replace(model, **{name: list(map(decode_note, content[name])) for name in _NOTE_FIELDS})


def _compute_checksum(fields: dict[str, Any]) -> str:
    """Return the SHA-256 of all fields except the notes and the null ones."""
    content = {key: value for key, value in fields.items() if key != "notes" and value is not None}
    return sha256(msgspec.msgpack.encode(content, enc_hook=str, order="sorted")).hexdigest()


def _migrate_format_2[M: ModelSchema](model: M) -> M:
    """Convert the notes, and add the best shift detector that the stored values allow."""
    match model.scorer:
        case Windows(values=values, outcomes=outcomes):
            expression = pd.DataFrame(values, columns=model.genes)
            detector = ShiftDetector.fit(expression, np.array(outcomes))
        case _:
            detector = ShiftDetector.from_scale(model.genes, model.scale)
    table_names = re.findall(r"genes were read from (.*)\.$", "\n".join(model.notes), re.MULTILINE)
    notes = {
        name: [migrate_note(text, table_names) for text in getattr(model, name)]
        for name in _NOTE_FIELDS
    }
    return replace(model, shift_detectors=[detector], **notes)


def _migrate_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Return the format 2 content with the same scores, probabilities and calls, at B = 1."""
    scorer_fields = {key: content.pop(key) for key in Windows.__struct_fields__}
    windows = msgspec.convert(scorer_fields, Windows)
    values, is_logged = np.array(windows.values), msgspec.convert(content.pop("logged"), bool)
    notes = "\n".join(content["notes"])
    outcome = re.search(r"^The outcome is ['\"](.*?)['\"]: ", notes, re.MULTILINE)
    return content | {
        "learner": windows.learner,
        "optimistic": content["verdict"].startswith("Optimistic"),
        "caveats": [],
        "outcome": outcome[1] if outcome else "",
        "class_sizes": np.bincount(windows.outcomes).tolist(),
        "thresholds": {DEFAULT_BALANCE: content["thresholds"]["1"], **content["thresholds"]},
        "rates": {},
        "default_balance": 1.0,
        "normalisation": {"method": LOG if is_logged else AS_GIVEN},
        "scorer": windows,
        "scale": Scale.fit(values),
        "fingerprints": SampleDigests.fit_sets(pd.DataFrame(values, columns=content["genes"])),
    }
