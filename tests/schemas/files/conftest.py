import pytest


@pytest.fixture
def saved(tmp_path):
    def save(content, name="hall.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a few hundred rows take the path of many millions."""
    monkeypatch.setattr("schemas.files.blocks.BLOCK_SIZE", 600)
    monkeypatch.setattr("schemas.files.ordering.WINDOW_ROWS", 16)
    monkeypatch.setattr("schemas.files.ordering._SAMPLE_STEP", 4)
