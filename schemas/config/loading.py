"""Reading the settings file."""

from pathlib import Path

import msgspec

from schemas.config.settings import Config


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    return msgspec.toml.decode(path.read_bytes(), type=Config, dec_hook=lambda _, text: path.parent / text)
