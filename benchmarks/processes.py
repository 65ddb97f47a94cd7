"""Running a command as a user does, from start-up to the last file."""

import os
import subprocess
import sys
from pathlib import Path

from .harness import Row, gigabytes

REPOSITORY = Path(__file__).parents[1]
TOOL = ("-c", "from faceuq.cli.tool import main; main()")  # the arguments with which Python runs `faceuq`

# A process's peak memory starts at its parent's, so the parent is this small one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(root: Path, job: str, *arguments: object, **variables: str) -> Row:
    """Time Python with these arguments and environment variables, and with its cache below `root`."""
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)],
        cwd=REPOSITORY,
        env=os.environ | {"FACEUQ_CACHE": str(root / "cache")} | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, kibibytes = map(float, done.stdout.split())
    return Row(job, None, seconds, gigabytes(kibibytes))


def writing_to(folder: Path) -> list[str]:
    """The options that send a command's output to this folder, in place of any that an earlier run left."""
    return ["overwrite=true", f"output_dir={folder}"]


def small_recognizer(root: Path) -> list[str]:
    """The options for a ResNet-10 for generated faces, which is trained on first use."""
    folder = root / "small"
    if not (folder / "recognizer.safetensors").exists():
        options = ["data=synthetic", "budget=demo", "model.backbone=resnet10t", "model.head=pooled", "budget.lr=3e-3"]
        run(root, "", "train.py", "experiment=classifier", *options, f"output_dir={folder}")
    return ["recognizer=trained", f"recognizer.weights={folder}"]
