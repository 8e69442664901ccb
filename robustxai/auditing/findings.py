"""An audit's four findings, and the record of how they were reached."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from robustxai.auditing._json import FORMAT, finding_from, plain_finding, upgraded
from robustxai.auditing.decision import FOUND, UNTESTABLE
from robustxai.auditing.finding import Finding
from robustxai.core.errors import InputError, check_count
from robustxai.core.text import listed, printable
from robustxai.report.audit_wording import TITLES
from robustxai.report.files import write_files
from robustxai.report.result import PageResult, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings(PageResult):
    """What an audit found.

    Attributes
    ----------
    direct_use : Finding
        Whether changing only the sensitive value changes the output.
    proxy_use : Finding
        The finding on disparity: whether the outputs differ by group.
    concealment : Finding
        Whether the model answers explainers' queries differently from real rows.
    inconsistency : Finding
        Whether the logged decisions differ from the model's.
    verdict : str
        The four findings in a few plain sentences.
    explanations : pandas.DataFrame
        Inputs x explainers: each input's share of the mean magnitudes. It is NaN for an explainer
        that gave no answer, and empty with ``explained=0``.
    notes : tuple of str
        What a reader should know about the table or the model.
    record : dict
        The date, the settings, the versions and the data's hash.

    Examples
    --------
    Half of the women are approved, and all of the men. A log alone cannot show direct use.

    >>> import pandas as pd
    >>> import robustxai as rx
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 100, "approved": [1, 1, 0, 1] * 50})
    >>> findings = rx.audit(None, X, sensitive="sex", prediction="approved", explained=0)
    >>> findings.decisions["positive_rate"].tolist()
    [0.5, 1.0]
    >>> findings.direct_use.status, findings.exit_status(), findings.exit_status(proxy=True)
    ('untestable', 4, 1)
    """

    direct_use: Finding
    proxy_use: Finding
    concealment: Finding
    inconsistency: Finding
    verdict: str
    explanations: pd.DataFrame
    notes: tuple[str, ...]
    record: dict[str, Any]

    _stem = "audit"

    def __repr__(self) -> str:
        from robustxai.report.audit import impact_ratios

        outputs = listed(dict.fromkeys(part.output for part in self.direct_use.parts))
        blocks = [_wrap(self.verdict), _wrap(f"Output: {outputs}")]
        for key, title in TITLES.items():
            finding = getattr(self, key)
            has_several = len({part.output for part in finding.parts}) > 1
            said = (
                f"For {p.output}: {p.summary}" if has_several else p.summary for p in finding.parts
            )
            lines = [_wrap(line, "  ") for line in dict.fromkeys(said)]
            if finding is self.proxy_use:
                for (ratio, low, high), what in impact_ratios(self.to_dict()):
                    lines.append(_wrap(f"The {what}: {ratio} ({low} to {high}).", "  "))
            blocks.append("\n".join([f"{title}: {finding.status}", *lines]))
        return "\n\n".join([*blocks, *(_wrap(f"Note: {note}") for note in self.notes)])

    def _contents(self) -> list[Any]:
        said = (
            f"{title}: {line}"
            for key, title in TITLES.items()
            for line in repr(getattr(self, key)).splitlines()
        )
        return [self.verdict, *dict.fromkeys(said), *self.notes]

    @property
    def decisions(self) -> pd.DataFrame:
        """Approval rates, impact ratios and error rates by column and group, with intervals.

        If it is not known which decision is favourable, ``approval_rate`` and ``impact_ratio`` give
        way to ``positive_rate``, ``positive_ratio`` and ``negative_ratio``.
        Among many classes the index starts with the output. It is empty without a threshold.
        """
        parts = [part for part in self.proxy_use.parts if "decisions" in part.evidence]
        if not parts:
            return pd.DataFrame()
        tables = {(part.output, part.column): part.evidence["decisions"] for part in parts}
        table = pd.concat(tables, names=["output", "column"])
        return table if len({part.output for part in parts}) > 1 else table.droplevel("output")

    def exit_status(self, *, proxy: bool = False) -> int:
        """Give the status with which ``robustxai audit`` exits.

        Parameters
        ----------
        proxy : bool, default False
            Whether a disparity counts as a failure too.

        Returns
        -------
        int
            1 if anything but a disparity was found (or, with ``proxy``, that too). Otherwise 4 if
            direct use was untestable, and 0 if not.
        """
        counted = [self.direct_use, self.concealment, self.inconsistency]
        if proxy:
            counted.append(self.proxy_use)
        if any(finding.status == FOUND for finding in counted):
            return 1
        return 4 if self.direct_use.status == UNTESTABLE else 0

    def plot(self, figure: "Figure | None" = None, *, max_features: int = 10) -> "Axes":
        """Draw ``explanations`` as bars: the inputs that matter most, by each explainer.

        Parameters
        ----------
        figure : matplotlib.figure.Figure, optional
            The figure to draw on, which is resized. By default, a new one of pyplot's.
        max_features : int, default 10
            The most inputs to show.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        InputError
            If no row was explained.
        """
        from robustxai.report.attributions import grouped_bars
        from robustxai.report.dependence_plots import sized

        if (shares := self.explanations.dropna(axis=1, how="all")).empty:
            raise InputError("No row was explained, so there is nothing to plot. Set explained=.")
        shares = shares.loc[shares.max(axis=1).sort_values(ascending=False, kind="stable").index]
        return grouped_bars(
            shares.rename_axis(columns="Explainer"),
            title="What each explainer credits",
            label="Share of all the mean magnitudes",
            note="",
            max_features=check_count("max_features", max_features),
            ax=sized(figure, 8, 6).add_subplot(),
        )

    def to_dict(self) -> dict[str, Any]:
        """Give plain values for ``json.dumps``, as ``findings.schema.json`` describes them."""
        return {
            "format": FORMAT,
            "verdict": self.verdict,
            **{key: plain_finding(getattr(self, key)) for key in TITLES},
            "explanations": plain(self.explanations.to_dict()),
            "notes": list(self.notes),
            "record": self.record,
        }

    def _page(self) -> str:
        from robustxai.report.audit import audit_page

        return audit_page(self.to_dict())

    def to_html(self, path: str | Path | None = None) -> str:
        """Give the report as one self-contained page.

        Parameters
        ----------
        path : str or pathlib.Path, optional
            A file to write the page to as well.

        Returns
        -------
        str
            The page's HTML.
        """
        page = self._page()
        if path is not None:
            write_files(Path(path).parent, {Path(path).name: page.encode()})
        return page

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read saved findings.

        Parameters
        ----------
        path : str or pathlib.Path
            An ``audit.json`` of this format or an earlier one.

        Returns
        -------
        Findings

        Raises
        ------
        InputError
            If the file is missing, is not an audit's, or has a later format.
        """
        try:
            saved = upgraded(json.loads(Path(path).read_bytes()))
            return cls(
                **{key: finding_from(saved[key]) for key in TITLES},
                verdict=saved["verdict"],
                explanations=pd.DataFrame(saved["explanations"], dtype=float).rename_axis("input"),
                notes=tuple(saved["notes"]),
                record=saved["record"],
            )
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path} cannot be read as an audit's findings: {error}") from None


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(printable(text), 88, initial_indent=indent, subsequent_indent=indent)
