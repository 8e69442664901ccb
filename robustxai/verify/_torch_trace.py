"""What a torch module's ``forward`` does to its input, recorded by ``torch.fx``."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from robustxai.core.errors import InputError, Unreadable
from robustxai.core.model.whitebox import cannot_encode


def trace(module: nn.Module) -> fx.Graph:
    """Only the steps that depend on the input are nodes.

    The rest, such as a constraint on a weight, is computed by torch as in any other call. Such a
    value is in the ``meta["constant"]`` of a ``get_attr`` node.
    """
    for each in module.modules():
        _require_plain(each)
    state = torch.get_rng_state()
    try:
        with torch.no_grad():
            graph = _Tracer().trace(nn.Sequential(module))
    except (InputError, Unreadable):
        raise
    except Exception as error:
        raise cannot_encode(f"A forward that cannot be traced ({error})") from None
    if not torch.equal(state, torch.get_rng_state()):
        raise cannot_encode("A forward that draws random numbers")
    return graph


def _require_plain(module: nn.Module) -> None:
    if isinstance(module, torch.jit.ScriptModule):
        raise InputError("A TorchScript module cannot be read. Give the module it was made from.")
    shared = nn.modules.module._global_forward_hooks, nn.modules.module._global_forward_pre_hooks
    if (
        module._forward_hooks
        or module._forward_pre_hooks
        or any(shared)
        or "forward" in vars(module)
    ):
        raise cannot_encode("A module with hooks")
    if module.training and isinstance(module, nn.Dropout | nn.BatchNorm1d):
        raise InputError("The module is in training mode. Call its .eval() first.")


def _recorded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: self.tracer.create_proxy(
        "call_function", function, (self, *args), {}
    )


class _Proxy(fx.Proxy):
    """fx's own records ``a += b`` as ``a = a + b``, and so misses what it does to a's aliases."""

    __iadd__ = _recorded(operator.iadd)
    __isub__ = _recorded(operator.isub)
    __imul__ = _recorded(operator.imul)
    __itruediv__ = _recorded(operator.itruediv)
    __setitem__ = _recorded(operator.setitem)
    __array_ufunc__ = None  # so that NumPy leaves ``np.float64(2) * x`` to the proxy

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(torch.Tensor, name):
            raise cannot_encode(f"Setting a tensor's {name!r}")
        super().__setattr__(name, value)


class _Tracer(fx.Tracer):
    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: Any) -> Any:
        return attr_val

    def create_arg(self, a: Any) -> Any:
        if isinstance(a, np.generic):
            return a.item()
        if isinstance(a, np.ndarray):
            a = torch.tensor(a.copy())
        if not isinstance(a, torch.Tensor):
            return super().create_arg(a)
        is_plain = type(a) in (torch.Tensor, nn.Parameter) and a.layout == torch.strided
        if not is_plain or a.is_quantized or a.is_complex():
            raise cannot_encode("A weight that is not a dense tensor of real numbers")
        node = self.create_node("get_attr", "constant", (), {})
        node.meta["constant"] = a.detach().cpu().clone()  # the forward may change it later
        return node

    def call_module(
        self, m: nn.Module, forward: Callable[..., Any], args: tuple[Any, ...], kwargs: Any
    ) -> Any:
        """Every module is traced through, down to the functions that it calls."""
        _require_plain(m)
        if type(m) is nn.BatchNorm1d:  # its forward branches on the input's shape
            rows = args[0] if args else kwargs["input"]
            uses_batch = m.running_mean is None
            return nn.functional.batch_norm(
                rows, m.running_mean, m.running_var, m.weight, m.bias, uses_batch, eps=m.eps
            )
        try:
            return forward(*args, **kwargs)
        except (InputError, Unreadable):
            raise
        except Exception:
            if type(m).__module__.startswith("torch.nn.") and not isinstance(m, nn.Sequential):
                raise cannot_encode(f"The step {type(m).__name__!r}") from None
            raise
