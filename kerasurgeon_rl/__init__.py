"""Rank trained Keras networks for a new task, cut them down, and train the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kerasurgeon_rl.agents import q_network as q_network
    from kerasurgeon_rl.capture.callbacks import LayerCallback as LayerCallback
    from kerasurgeon_rl.capture.callbacks import Moments as Moments
    from kerasurgeon_rl.capture.callbacks import OutputSamples as OutputSamples
    from kerasurgeon_rl.capture.callbacks import RunningMax as RunningMax
    from kerasurgeon_rl.capture.fit import CaptureEachEpoch as CaptureEachEpoch
    from kerasurgeon_rl.capture.probe import capture_outputs as capture_outputs
    from kerasurgeon_rl.distillation import distill as distill
    from kerasurgeon_rl.dqn.recipe import Recipe as Recipe
    from kerasurgeon_rl.dqn.strategy import default_strategy as default_strategy
    from kerasurgeon_rl.errors import ArgumentError as ArgumentError
    from kerasurgeon_rl.errors import DataError as DataError
    from kerasurgeon_rl.errors import GameError as GameError
    from kerasurgeon_rl.errors import ModelError as ModelError
    from kerasurgeon_rl.errors import OutputError as OutputError
    from kerasurgeon_rl.errors import PlanError as PlanError
    from kerasurgeon_rl.errors import SurgeonError as SurgeonError
    from kerasurgeon_rl.errors import TrainingError as TrainingError
    from kerasurgeon_rl.evaluation import accuracy as accuracy
    from kerasurgeon_rl.evaluation import evaluate as evaluate
    from kerasurgeon_rl.io.models import load_model as load_model
    from kerasurgeon_rl.io.models import save_model as save_model
    from kerasurgeon_rl.pictures.cuts import plot_kernels as plot_kernels
    from kerasurgeon_rl.pictures.cuts import plot_widths as plot_widths
    from kerasurgeon_rl.pictures.distances import plot_distances as plot_distances
    from kerasurgeon_rl.pictures.figures import save_picture as save_picture
    from kerasurgeon_rl.pictures.learning import plot_curves as plot_curves
    from kerasurgeon_rl.plan import Plan as Plan
    from kerasurgeon_rl.ranking.places import Ranked as Ranked
    from kerasurgeon_rl.ranking.places import Scored as Scored
    from kerasurgeon_rl.ranking.ranker import SourceRanker as SourceRanker
    from kerasurgeon_rl.ranking.sources import Source as Source
    from kerasurgeon_rl.selection.selector import KernelSelector as KernelSelector
    from kerasurgeon_rl.shrinking import shrink as shrink
    from kerasurgeon_rl.structure.rules.table import surgery_rule as surgery_rule
    from kerasurgeon_rl.structure.site import Site as Site
    from kerasurgeon_rl.structure.summary import inspect as inspect
    from kerasurgeon_rl.study.comparison import compare as compare
    from kerasurgeon_rl.surgery.transplant import prune_and_transplant as prune_and_transplant
    from kerasurgeon_rl.training import train as train
    from kerasurgeon_rl.transfer import transfer_agent as transfer_agent
    from kerasurgeon_rl.transfer import transfer_classifier as transfer_classifier

# Importing Keras takes seconds, so each name is imported when it is first used.
_NAMES = {
    "agents": "q_network",
    "capture.callbacks": "LayerCallback Moments OutputSamples RunningMax",
    "capture.fit": "CaptureEachEpoch",
    "capture.probe": "capture_outputs",
    "distillation": "distill",
    "dqn.recipe": "Recipe",
    "dqn.strategy": "default_strategy",
    "errors": "ArgumentError DataError GameError ModelError OutputError PlanError SurgeonError "
    "TrainingError",
    "evaluation": "accuracy evaluate",
    "io.models": "load_model save_model",
    "pictures.cuts": "plot_kernels plot_widths",
    "pictures.distances": "plot_distances",
    "pictures.figures": "save_picture",
    "pictures.learning": "plot_curves",
    "plan": "Plan",
    "ranking.places": "Ranked Scored",
    "ranking.ranker": "SourceRanker",
    "ranking.sources": "Source",
    "selection.selector": "KernelSelector",
    "shrinking": "shrink",
    "structure.rules.table": "surgery_rule",
    "structure.site": "Site",
    "structure.summary": "inspect",
    "study.comparison": "compare",
    "surgery.transplant": "prune_and_transplant",
    "training": "train",
    "transfer": "transfer_agent transfer_classifier",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
