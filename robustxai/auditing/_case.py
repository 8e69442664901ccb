"""What every check is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from robustxai.auditing._output import AuditedOutput
from robustxai.auditing._sensitive import SensitiveFeature
from robustxai.auditing._surrogate import AuditSurrogate
from robustxai.auditing.decision import Decision

if TYPE_CHECKING:
    from robustxai.auditing._replay import Replay
    from robustxai.auditing._requests import Requests


@dataclass(frozen=True, eq=False)
class AuditCase:
    """One output and one sensitive feature, with what is known of them so far."""

    audited: AuditedOutput
    sensitive: SensitiveFeature
    #: The probability of a false alarm that this check may spend.
    alpha: float
    #: The audit's opening requests, of every size, unless no sensitive feature is an input.
    requests: "Requests | None" = None
    #: The share of the usual number of small requests that this case may send.
    effort: float = 1.0
    #: The decision on direct use, for the checks that come after it.
    direct_use: Decision | None = None
    #: Whether the model was found to conceal, so that its answers on synthetic rows are suspect.
    conceals: bool = False
    #: ``None`` skips what needs a surrogate: the carriers of a disparity, and the lead from a log.
    surrogate: AuditSurrogate | None = None
    #: The logged decisions beside the model's own, if both were given.
    replay: "Replay | None" = None


Check: TypeAlias = Callable[[AuditCase], Decision]
