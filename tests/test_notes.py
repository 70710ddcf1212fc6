"""Notes keep their names through JSON, and through the migration of stored formats 1 and 2."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowps.notes import Names, Note, decode_note, encode_note, list_names, migrate_note


def get_literal_text(note):
    return "".join(part for part in note.parts if not isinstance(part, Names))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(), min_size=1, max_size=5))
def test_json_round_trip_and_migration_recover_any_names(names):
    note = Note("samples_excluded", t"The table's excluded samples: {list_names(names, 3)}.")
    decoded = decode_note(json.loads(json.dumps(encode_note(note))))
    assert (decoded, decoded.kind, decoded.parts) == (note, note.kind, note.parts)
    assert migrate_note(str(note)).parts == note.parts


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("'\"\\, anxd1\n"))
def test_migration_preserves_any_text(text):
    assert migrate_note(text, ["a'"]) == text


def test_migration_marks_unquoted_table_names():
    text = "9 samples were read from Smith's 'A'.csv, with 'P1'."
    note = migrate_note(text, ["Smith's 'A'.csv"])
    assert note == text
    assert get_literal_text(note) == "9 samples were read from , with ."


def test_plain_string_does_not_become_a_note():
    decoded = decode_note(encode_note("P1 was excluded."))
    assert decoded == "P1 was excluded."
    assert not isinstance(decoded, Note)


@pytest.mark.parametrize("value", [None, {"kind": "x"}, {"kind": "x", "parts": [1]}])
def test_invalid_value_raises_value_error(value):
    with pytest.raises(ValueError, match=r"Expected|missing"):
        decode_note(value)
