"""What happens beside a run."""

from .cache_writer import CacheWriter
from .checkpoints import AtomicCheckpoints, Progress
from .charts import LogResults, ValidationCurve
from .monitors import SkippedFaces, Throughput

__all__ = ["AtomicCheckpoints", "CacheWriter", "LogResults", "Progress", "SkippedFaces", "Throughput", "ValidationCurve"]
