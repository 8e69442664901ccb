"""How a model behaves, and where it breaks."""

from robustxai.probes._adversaries import Adversaries, adversaries
from robustxai.probes._comparisons import Comparisons, comparisons
from robustxai.probes._concern import Concern
from robustxai.probes._dependence import Dependence, dependence
from robustxai.probes._probe import Survey, probe
from robustxai.probes._random_attack import RandomAttack, random_attack
from robustxai.probes._rankings import ComparisonsRanking, DependenceRanking

__all__ = [
    "Adversaries",
    "Comparisons",
    "ComparisonsRanking",
    "Concern",
    "Dependence",
    "DependenceRanking",
    "RandomAttack",
    "Survey",
    "adversaries",
    "comparisons",
    "dependence",
    "probe",
    "random_attack",
]
