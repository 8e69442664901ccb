"""A verdict on someone else's model."""

from robustxai.auditing._audit import audit
from robustxai.auditing.decision import FOUND, NOT_FOUND, UNTESTABLE, Effect, Reason
from robustxai.auditing.finding import Finding
from robustxai.auditing.findings import Findings

__all__ = ["FOUND", "NOT_FOUND", "UNTESTABLE", "Effect", "Finding", "Findings", "Reason", "audit"]
