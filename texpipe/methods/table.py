"""Every method and classifier, by the name that users type and that heads its settings."""

from texpipe.methods.base import Classifier, Features, Learner
from texpipe.methods.jet_texton import JetTexton
from texpipe.methods.lstm.learner import LSTM2D
from texpipe.methods.nrs import NRS

METHODS: dict[str, type[Features] | type[Learner]] = {
    "jet-texton": JetTexton,
    "lstm2d": LSTM2D,
}

CLASSIFIERS: dict[str, type[Classifier]] = {
    "nrs": NRS,
}

DEFAULT_METHODS = ("jet-texton",)
DEFAULT_CLASSIFIER = "nrs"
