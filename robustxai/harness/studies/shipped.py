"""The studies that a suite can name."""

from robustxai.harness.studies.attacks.study import Attacks
from robustxai.harness.studies.base import Study
from robustxai.harness.studies.convergence.study import Convergence
from robustxai.harness.studies.detection.study import Detection
from robustxai.harness.studies.drift.study import Drift
from robustxai.harness.studies.leaderboard.study import Leaderboard
from robustxai.harness.studies.report_card.study import ReportCard

BY_NAME: dict[str, type[Study]] = {
    kind.model_fields["study"].default: kind
    for kind in (Attacks, Leaderboard, Detection, ReportCard, Drift, Convergence)
}
