"""Scalars, curves and tables for the loggers. Only aggregates are logged: no face, name or path."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger

from faceuq.io.nested import leaves
from faceuq.report.page import Chart, Results


def _wandb(trainer: Trainer) -> list[WandbLogger]:
    return [logger for logger in trainer.loggers if isinstance(logger, WandbLogger) and trainer.is_global_zero]


def _plot(chart: Chart) -> Any:
    import wandb

    xs, ys = ([getattr(line, axis).tolist() for line in chart.series] for axis in "xy")
    return wandb.plot.line_series(
        xs, ys, keys=[line.label for line in chart.series], title=chart.title, xname=chart.x_label
    )


class ValidationCurve(Callback):
    """Logs the reject curve on the validation people."""

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        validation: Any = pl_module.validation
        for logger in _wandb(trainer):
            logger.log_metrics({"val/reject_curve": _plot(validation.chart())}, trainer.global_step)


class LogResults(Callback):
    """Logs what an evaluation, or the fit of a verifier, has found."""

    def __init__(self, private: bool = False) -> None:
        """`private` also logs the tables that hold the user's own text, such as file and group names."""
        self.private = private

    def on_results(self, trainer: Trainer, results: Results) -> None:
        sections = [section for section in results.sections if self.private or not section.private]
        scalars = {
            "/".join(path): value
            for section in sections
            for path, value in leaves(section.metrics)
            if isinstance(value, int | float)
        }
        for logger in trainer.loggers:
            logger.log_metrics(scalars, step=0)
        for logger in _wandb(trainer):
            import wandb

            charts = {
                f"curves/{figure.name}": _plot(figure)
                for section in sections
                for figure in section.figures
                if isinstance(figure, Chart)
            }
            tables = {
                f"tables/{table.name}": wandb.Table(list(table.header), table.plain_rows())
                for section in sections
                for table in section.tables
            }
            logger.experiment.log(charts | tables)
