"""`python -m tests.streams.app.faulty` is emberwatch with bugs to order.

The features stage crashes on the node "cursed" once it has a past. The stage that the file at $CRASH_ONCE names
crashes once, after it has changed its state, and one named "hang" never returns. The node "fatal" kills the process
likewise. One model takes a minute over a frame while the file holds "lag".
"""

import os
import signal
import time
from pathlib import Path

from emberwatch.cli import main
from models.detector.model import Detector
from streams.stages.decision import DecisionStage
from streams.stages.features import FeatureStage

ORDER = Path(os.environ.get("CRASH_ONCE", "no such file"))


def _sabotage(stage):
    step = stage.step

    def faulty_step(self, frame, *more):
        has_past = stage is FeatureStage and "witness" in self.state.nodes.room_of
        result = step(self, frame, *more)
        if has_past and "cursed" in result.nodes:
            raise ZeroDivisionError("cursed")
        if has_past and "fatal" in result.nodes:
            os.kill(os.getpid(), signal.SIGKILL)
        if frame.watermark_s > 1.5e9 and ORDER.exists():  # not during the warm-up
            if ORDER.read_text() == "hang":
                time.sleep(3600)
            if ORDER.read_text() == stage.__name__:
                ORDER.unlink()
                raise ZeroDivisionError("to order")
        return result

    stage.step = faulty_step


def _lagging(masses):
    def lag(self, source, *more):
        if source == "pso-lssvm" and ORDER.exists() and ORDER.read_text() == "lag":
            time.sleep(60)
        return masses(self, source, *more)

    return lag


if __name__ == "__main__":
    _sabotage(FeatureStage)
    _sabotage(DecisionStage)
    Detector.masses = _lagging(Detector.masses)
    main()
