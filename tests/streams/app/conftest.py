import pytest

from tests.streams.app.rig import Rig


@pytest.fixture
async def rig(broker, prefix):
    async with Rig(broker, prefix) as running:
        yield running


@pytest.fixture
def settings(tmp_path):
    """settings(text) gives the arguments that pass it to a command."""

    def write(text):
        path = tmp_path / f"settings-{len(list(tmp_path.glob('*.toml')))}.toml"
        path.write_text(text)
        return "--config", path

    return write
