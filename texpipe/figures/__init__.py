"""The report's figures. Each takes a dataset and optional `axes`, and returns matplotlib axes.

Where a figure is of one `method`, that is by default the most accurate.
"""

from texpipe.figures.classes import confusion, per_class
from texpipe.figures.overlay import overlay
from texpipe.figures.pictures import mistakes, texton_map, textons
from texpipe.figures.scores import accuracy, history, learning_curve, sweep, timings, training_loss

__all__ = [
    "accuracy",
    "confusion",
    "history",
    "learning_curve",
    "mistakes",
    "overlay",
    "per_class",
    "sweep",
    "texton_map",
    "textons",
    "timings",
    "training_loss",
]
