"""Proofs about boosted trees and ReLU networks."""

from robustxai.verify._rules import bounds, extremes, monotone
from robustxai.verify._threshold import threshold
from robustxai.verify._verdict import PROVED, REFUTED, UNKNOWN, Extremes, Threshold, Verdict

__all__ = [
    "PROVED",
    "REFUTED",
    "UNKNOWN",
    "Extremes",
    "Threshold",
    "Verdict",
    "bounds",
    "extremes",
    "monotone",
    "threshold",
]
