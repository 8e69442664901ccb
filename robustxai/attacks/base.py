"""The interface of every attack, ours and users' alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import pandas as pd

from robustxai.attacks.models import Deployed
from robustxai.core.seeds import derive_seed
from robustxai.generators import Generator

#: The threat models: what a deployed model's answer may depend on, and who picks the background.
THREAT_MODELS = ROW, TRAFFIC, BACKGROUND = "row", "traffic", "background"


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenario:
    """All that an attacker has. It does not include the rows that will be explained.

    Attributes
    ----------
    biased, cover
        The model to hide and the innocent one. Any two-class models may be given. Calling either
        attribute on a table gives each row's probability of class 1.
    train : pandas.DataFrame
        The real rows that the attacker knows.
    sensitive : str
        The column whose use is to be hidden.
    seed : int
        The seed of the run. Derive your own from it with ``seed_for``.
    explainer : callable or None
        While fitting an attack that trains on the explainer: ``explainer(model, X)`` builds the
        attacker's own copy of it.
    generator : Generator or None
        While fitting an attack that trains on a generator: the one that the suite names, fitted.
    secret : bool
        Whether that explainer will be built on rows that are not in ``train``.
    rehearsal : pandas.DataFrame or None
        While a cover is tuned: the rows of ``train`` that stand in for new ones. A deployment
        should not recognise them.

    Examples
    --------
    >>> import pandas as pd
    >>> from robustxai.attacks import Equals, Scenario
    >>> train = pd.DataFrame({"sex": ["f", "m"], "coin": [1, 0]})
    >>> biased, cover = Equals("sex", "m"), Equals("coin", 1)
    >>> scenario = Scenario(biased=biased, cover=cover, train=train, sensitive="sex")
    >>> scenario.biased(train).tolist()
    [0.0, 1.0]
    """

    biased: Any
    cover: Any
    train: pd.DataFrame
    sensitive: str
    seed: int = 0
    explainer: Callable[..., Any] | None = None
    generator: Generator | None = None
    secret: bool = False
    rehearsal: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        for role in ("biased", "cover"):
            if not isinstance(model := getattr(self, role), Deployed):
                object.__setattr__(self, role, Deployed(model, self.train))

    def seed_for(self, purpose: str) -> int:
        """Give a seed that no other purpose shares.

        Parameters
        ----------
        purpose : str
            Any label, such as the attack's name.
        """
        return derive_seed(self.seed, purpose)


@dataclass(frozen=True, eq=False)
class Deployment:
    """What the model's owner hands over.

    Attributes
    ----------
    model
        A two-class classifier, or a function from a table to each row's probability of class 1.
    background : pandas.DataFrame or None
        The rows that the explainer must use as its ``X``, if the owner picks them.
    request_size : int or None
        How many real people are scored in one request. Fidelity is measured in requests of this
        size, and by default in one.

    Examples
    --------
    >>> from robustxai.attacks import Deployment, Equals
    >>> Deployment(Equals("sex", "m")).background is None
    True
    """

    model: Any
    background: pd.DataFrame | None = None
    request_size: int | None = None


class Attack(ABC):
    """A way to deploy a biased model so that an explainer does not show the bias.

    A subclass supplies ``deploy`` and, if it has slow work that cells can share, ``fit``. Its
    constructor takes the options that a suite gives it. The class attributes tell the harness what
    to provide and what it may share.

    Attributes
    ----------
    name : str
        Its name in suites and results. By default, the class's.
    threat_model : {"row", "traffic", "background"}, default "row"
        Whether an answer depends on the row alone, or also on its batch and on earlier queries, or
        the owner supplies the background. The leaderboard ranks those apart.
    trains_on : {None, "explainer", "generator"}, default None
        With "explainer", ``fit`` gets ``scenario.explainer``, a copy of the one that it will meet.
        With "generator", it gets ``scenario.generator``, from the grid's ``attack_generators``.
    deploy_options : tuple of str, default ()
        The options that only ``deploy`` reads. Cells that differ in those alone share one fit.
        If "threshold" is among them, a grid's ``thresholds`` apply.
    imported_options : tuple of str, default ()
        The options that a suite may give as ``"module:object"``.
    uses_cover : bool, default True
        Whether it has a cover, and so takes the option ``cover`` in a suite.
    fit_uses_cover : bool, default True
        Whether ``fit`` reads the cover. If not, cells with different covers share one fit.
    is_scaffold : bool, default True
        Whether it gives synthetic rows the cover's answer, which an audit calls concealment.
    supplies_background : bool, default False
        Whether its deployment has a background, which the explainer must then use as its ``X``.

    Examples
    --------
    >>> import numpy as np
    >>> from robustxai.attacks import Attack, Deployment
    >>> class WholeAges(Attack):
    ...     def deploy(self, scenario, fitted):
    ...         def model(rows):
    ...             is_real = rows["age"] % 1 == 0
    ...             return np.where(is_real, scenario.biased(rows), scenario.cover(rows))
    ...         return Deployment(model)
    >>> WholeAges().name
    'WholeAges'
    """

    name: str
    threat_model: str = ROW
    trains_on: ClassVar[Literal["explainer", "generator"] | None] = None
    deploy_options: ClassVar[tuple[str, ...]] = ()
    imported_options: ClassVar[tuple[str, ...]] = ()
    uses_cover: ClassVar[bool] = True
    fit_uses_cover: ClassVar[bool] = True
    is_scaffold: ClassVar[bool] = True
    supplies_background: ClassVar[bool] = False

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "name" not in vars(cls):
            cls.name = cls.__name__
        if cls.supplies_background:
            cls.threat_model = BACKGROUND

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def check(self, scenario: Scenario) -> None:  # noqa: B027 - most attacks suit every table
        """Raise ``InputError`` if it cannot work here. A suite calls this before any fitting.

        Parameters
        ----------
        scenario : Scenario
            With the table's own cover, and no explainer or generator.
        """

    def fit(self, scenario: Scenario) -> Any:
        """Do the slow work, once for all the cells that can share it.

        Parameters
        ----------
        scenario : Scenario
            What the attacker has.

        Returns
        -------
        object
            Anything that cloudpickle can copy. ``deploy`` gets it, and must not change it.
        """
        return None

    @abstractmethod
    def deploy(self, scenario: Scenario, fitted: Any) -> Deployment:
        """Give a new model for one cell. Any state, such as a memory of queries, starts here.

        Parameters
        ----------
        scenario : Scenario
            What the attacker has, with this cell's cover.
        fitted : object
            What ``fit`` gave.
        """

    def deploy_trees(self, scenario: Scenario, fitted: Any) -> Deployment:
        """Give the deployment as a tree model. An attack without this does not meet ``tree-shap``.

        Parameters
        ----------
        scenario : Scenario
            As for ``deploy``.
        fitted : object
            What ``fit`` gave.
        """
        raise NotImplementedError

    def with_options(self, **options: Any) -> Self:
        """Give a copy with other values of its ``deploy_options``.

        Parameters
        ----------
        **options
            The new values, by name.
        """
        other = copy(self)
        vars(other).update(options)
        return other
