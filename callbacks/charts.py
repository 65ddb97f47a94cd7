"""Scalars, curves and tables for the loggers. Only aggregates are logged: no face, name or path."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger

from faceuq.io.nested import leaves
from faceuq.report.base import Report
from faceuq.report.metrics import PRIVATE_KEYS
from faceuq.report.page import Chart
from faceuq.report.training import validation_chart


def _wandb_loggers(trainer: Trainer) -> list[WandbLogger]:
    if not trainer.is_global_zero:
        return []
    return [logger for logger in trainer.loggers if isinstance(logger, WandbLogger)]


def _plot(chart: Chart) -> Any:
    import wandb

    return wandb.plot.line_series(
        xs=[line.x.tolist() for line in chart.series],
        ys=[line.y.tolist() for line in chart.series],
        keys=[line.label for line in chart.series],
        title=chart.title,
        xname=chart.x_label,
    )


class ValidationCurve(Callback):
    """Logs the reject curve on the validation people."""

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Send it to W&B."""
        validation: Any = pl_module.validation
        for logger in _wandb_loggers(trainer):
            logger.log_metrics({"val/reject_curve": _plot(validation_chart(validation))}, trainer.global_step)


class LogResults(Callback):
    """Logs what an evaluation, or the fit of a verifier, has found."""

    def __init__(self, private: bool = False) -> None:
        """`private` also logs the figures and tables that hold the user's own text, such as file and group names."""
        self.private = private

    def on_results(self, trainer: Trainer, report: Report) -> None:
        """Send the scalars to every logger, and the curves and tables to W&B."""
        hidden = () if self.private else PRIVATE_KEYS
        scalars = {}
        for path, value in leaves(report.numbers):
            if path[0] not in hidden and isinstance(value, int | float):
                scalars["/".join(path)] = value
        for logger in trainer.loggers:
            logger.log_metrics(scalars, step=0)

        page = report.page if self.private else report.page.shareable()
        for logger in _wandb_loggers(trainer):
            import wandb

            logged = {f"curves/{chart.name}": _plot(chart) for chart in page.charts}
            for name, table in page.tables.items():
                logged[f"tables/{name}"] = wandb.Table(list(table.header), table.plain_rows())
            logger.experiment.log(logged)
