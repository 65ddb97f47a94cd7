"""What happens beside a run."""

from .cache_writer import CacheWriter
from .charts import LogResults, ValidationCurve
from .checkpoints import AtomicCheckpoints, LastCheckpoint
from .monitors import SkippedFaces, Throughput
from .progress import ProgressBar

__all__ = [
    "AtomicCheckpoints",
    "CacheWriter",
    "LastCheckpoint",
    "LogResults",
    "ProgressBar",
    "SkippedFaces",
    "Throughput",
    "ValidationCurve",
]
