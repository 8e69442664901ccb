"""A verdict on someone else's model."""

from robustxai.auditing._audit import audit
from robustxai.auditing.finding import FOUND, NOT_FOUND, UNTESTABLE, Finding
from robustxai.auditing.findings import Findings

__all__ = ["FOUND", "NOT_FOUND", "UNTESTABLE", "Finding", "Findings", "audit"]
