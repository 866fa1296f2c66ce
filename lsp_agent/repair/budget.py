"""How much fixing may spend."""

import math
import time
from collections import deque
from dataclasses import dataclass, field

from lsp_agent.models.messages import Usage


@dataclass
class Budget:
    max_requests: float = math.inf
    seconds: float = math.inf
    """Requests older than this no longer count."""
    max_cost: float = math.inf
    usage: Usage = field(default_factory=Usage)
    requests: int = 0
    _times: deque[float] = field(default_factory=deque)

    def take(self) -> str | None:
        """Count one more request, or say why there can be none."""
        while self._times and self._times[0] < time.monotonic() - self.seconds:
            self._times.popleft()
        if (self.usage.cost_usd or 0) >= self.max_cost:
            return f"the spending cap of ${self.max_cost:g} is reached"
        if len(self._times) >= self.max_requests:
            return f"the limit of {self.max_requests:g} model requests is reached"
        self._times.append(time.monotonic())
        self.requests += 1
        return None
