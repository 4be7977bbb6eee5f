"""`python -m tests.streams.host.faulty` is emberwatch with bugs to order.

The features stage crashes on the node "cursed" once it has a past. The stage that the file at $CRASH_ONCE names
crashes once, after it has changed its state, and one named "hang" never returns.
"""

import os
import time
from pathlib import Path

from emberwatch.cli import main
from streams.stages.decision import DecisionStage
from streams.stages.features import FeatureStage


def _sabotage(stage):
    step, order = stage.step, Path(os.environ.get("CRASH_ONCE", "no such file"))

    def faulty_step(self, frame, *more):
        has_past = stage is FeatureStage and "witness" in self.state.nodes.room_of
        result = step(self, frame, *more)
        if has_past and "cursed" in result.nodes:
            raise ZeroDivisionError("cursed")
        if frame.watermark_s > 1.5e9 and order.exists():  # not during the warm-up
            if order.read_text() == "hang":
                time.sleep(3600)
            if order.read_text() == stage.__name__:
                order.unlink()
                raise ZeroDivisionError("to order")
        return result

    stage.step = faulty_step


if __name__ == "__main__":
    _sabotage(FeatureStage)
    _sabotage(DecisionStage)
    main()
