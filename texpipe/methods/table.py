"""Every method and classifier, by the name that users type and that heads its settings."""

from texpipe.methods.base import Classifier, Features, Learner
from texpipe.methods.dinov2 import DINOv2
from texpipe.methods.jet_covariance import JetCovariance
from texpipe.methods.jet_texton import JetTexton
from texpipe.methods.lstm.learner import LSTM2D
from texpipe.methods.nrs import NRS

METHODS: dict[str, type[Features] | type[Learner]] = {
    "jet-texton": JetTexton,
    "jet-covariance": JetCovariance,
    "lstm2d": LSTM2D,
    "dinov2": DINOv2,
}

CLASSIFIERS: dict[str, type[Classifier]] = {
    "nrs": NRS,
}

DEFAULT_METHODS = ("jet-texton", "jet-covariance")
DEFAULT_MODEL = "jet-covariance"
DEFAULT_CLASSIFIER = "nrs"
