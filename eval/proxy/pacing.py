"""A scripted reply that streams at a model's pace."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from tests.rig.chat_messages import Json
from tests.rig.scripted_replies import Interruption, Reply

DELTAS_PER_SECOND = 200


@dataclass
class PacedReply(Reply):
    sent: list[tuple[float, Json]] = field(default_factory=list, init=False)
    """Each delta, stamped just before it is written."""

    def deltas(self, message: Json) -> Iterator[Json | Interruption]:
        start = time.perf_counter()
        for number, delta in enumerate(super().deltas(message)):
            # By the clock, so that late wake-ups do not add up to a lower rate.
            time.sleep(max(0, start + number / DELTAS_PER_SECOND - time.perf_counter()))
            if not isinstance(delta, Interruption):
                self.sent.append((time.perf_counter(), delta))
            yield delta
