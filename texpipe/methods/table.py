"""Every method and classifier, by the name that users type and that heads its settings."""

from texpipe.methods.base import Classifier, Features, Learner
from texpipe.methods.by_distance import SVM, NearestNeighbour
from texpipe.methods.dinov2 import DINOv2
from texpipe.methods.jet_covariance import JetCovariance
from texpipe.methods.jet_texton import JetTexton
from texpipe.methods.lbp import LBP
from texpipe.methods.lstm.learner import LSTM2D
from texpipe.methods.mr8 import MR8
from texpipe.methods.nrs import NRS
from texpipe.methods.patch import Patch

METHODS: dict[str, type[Features] | type[Learner]] = {
    "jet-texton": JetTexton,
    "jet-covariance": JetCovariance,
    "lstm2d": LSTM2D,
    "dinov2": DINOv2,
    "mr8": MR8,
    "patch": Patch,
    "lbp": LBP,
}

CLASSIFIERS: dict[str, type[Classifier]] = {
    "nrs": NRS,
    "nn": NearestNeighbour,
    "svm": SVM,
}

DEFAULT_METHODS = ("jet-texton", "jet-covariance")
DEFAULT_MODEL = "jet-covariance"
DEFAULT_CLASSIFIER = "nrs"
