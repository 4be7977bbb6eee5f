"""The scoring stage: one model's evidence for each row."""

import logging

from models.detector.model import Detector
from schemas.frames import Observed
from schemas.packing import Array

log = logging.getLogger(__name__)


def score(detector: Detector, source: str, observed: Observed) -> Array | None:
    """The source's masses, or None if it fails: the other models and the floor must go on without it."""
    try:
        return detector.masses(source, observed.features)
    except Exception:
        log.exception("Model %s failed on %d readings of site %r", source, len(observed), observed.site)
        return None
