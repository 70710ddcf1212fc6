import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text, bytes or a pandas object and returns the path."""

    def write_content(content, name="table.csv"):
        content = content.to_csv() if hasattr(content, "to_csv") else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_content
