"""The ordinary suite runs a seeded sample. `make faults` sets FAULTS=full, and runs it all."""

import os

from hypothesis import Phase, settings


def sized(sample, full):
    return full if os.environ.get("FAULTS") == "full" else sample


def fuzzing(sample):
    """Shrinking a failure would take minutes."""
    return settings(max_examples=sized(sample, 2000), phases=[Phase.generate])
