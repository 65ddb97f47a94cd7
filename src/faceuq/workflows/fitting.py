"""`train.py experiment=confidence`: the fit that a configuration describes, written to its folder."""

from functools import partial
from pathlib import Path

from omegaconf import DictConfig

from ..io.ownership import trained_files
from ..pipeline.fitting import FitRequest, run_fit
from ..report.terminal import print_page
from ..verifier.recipe import ErrorLimits, Recipe
from ..verifier.storage import FILES, save_model
from .building import plain
from .run import Products, Run
from .runner import LightningRunner


def fit_verifier(config: DictConfig, output: Path) -> None:
    """Write the verifier, and print how it did on people that each fit did not see."""
    products = Products([f"{config.product}/{name}" for name in FILES], partial(trained_files, config.product))
    with Run(config, output, config.name, products) as run:
        request = FitRequest(
            recipe=Recipe(**plain(config.confidence)),
            limits=ErrorLimits(**plain(config.policy)),
            data=run.data,
            recognizer=run.recognizer if run.data.stored.scores is None else None,
            mirror=config.mirror,
            fast=config.fast,
            check_inputs=config.check_inputs,
            seed=config.seed,
        )
        fitted = run_fit(request, LightningRunner(run))
        if fitted is None:
            return
        with run.publishing() as folder:
            save_model(fitted.model, folder / config.product)
        print_page(fitted.report.page, ("policy",))
        run.announce(fitted.report)
