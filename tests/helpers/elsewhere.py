"""A stand-in for a GPU: tensors that claim the `meta` device, hold real values, and cannot be mixed with others."""

import re
from contextlib import contextmanager
from functools import cache
from importlib.resources import files

import torch
import yaml
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE, aten = torch.device("meta"), torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
COUNTING = {aten._local_scalar_dense, aten.nonzero, aten.bincount, aten._unique2, aten.masked_select, aten.equal}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        remote = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        remote.local = values
        return remote

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise AssertionError("a tensor outlived its device")

    def __deepcopy__(self, _):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy


class Device(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.waits = []  # operations for which the CPU would have had to wait
        self.operators, self.doubles = set(), set()  # all that ran there; and those that gave float64

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.overloadpacket
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        remote = any(isinstance(tensor, Remote) for tensor in tensors)
        target = kwargs["device"] == DEVICE if kwargs.get("device") else remote
        if not remote and not target:
            return function(*args, **kwargs)
        strays = [tensor for tensor in tensors if not isinstance(tensor, Remote) and tensor.dim()]
        indexing = name in INDEXING and isinstance(args[0], Remote) and not any(t.is_floating_point() for t in strays)
        if remote and strays and not indexing and name is not aten.copy_:
            raise RuntimeError(f"{function} got tensors on two devices")
        masked = name in INDEXING and any(index is not None and index.dtype == torch.bool for index in args[1])
        if name in COUNTING or masked or (strays and name is not aten.empty_like) or not target:
            self.waits.append(function)
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        local = tree_map(lambda leaf: leaf.local if isinstance(leaf, Remote) else leaf, (args, kwargs))
        result = function(*local[0], **local[1])
        if target:
            self.operators.add(function)
            if any(getattr(leaf, "dtype", None) in (torch.double, torch.cdouble) for leaf in tree_leaves(result)):
                self.doubles.add(function)
        if function._schema.is_mutable and isinstance(result, torch.Tensor):
            return args[0]
        return tree_map(lambda leaf: Remote(leaf) if target and isinstance(leaf, torch.Tensor) else leaf, result)


class Transfers(TorchFunctionMode):
    """These would skip the values of a tensor on `meta`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and torch.device(kwargs.get("device") or "cpu") == DEVICE:
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if args and isinstance(args[0], Remote):
            if function is torch.Tensor.new_tensor:
                return torch.as_tensor(args[1], dtype=args[0].dtype).to(DEVICE)
            if function is torch.Tensor.tolist:
                return args[0].cpu().tolist()
            if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
                keys = args[1] if isinstance(args[1], tuple) else (args[1],)
                keys = tuple(
                    torch.tensor(key or [], dtype=torch.long) if isinstance(key, list) else key for key in keys
                )
                values = [v if isinstance(v, torch.Tensor) else torch.tensor(v, dtype=args[0].dtype) for v in args[2:]]
                args = (args[0], keys, *values)
        return function(*args, **kwargs)


@contextmanager
def elsewhere():
    with Transfers(), Device() as device:
        yield device


@cache
def _declarations():
    table = yaml.load((files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_bytes(), yaml.CSafeLoader)
    return {entry["func"].partition("(")[0]: entry for entry in table}


def runs_on_apples_gpu(name):
    """By the table from which torch's own dispatch is generated."""
    entry = _declarations()[name]
    if re.search("MPS|Composite", " ".join(entry.get("dispatch", ()))):
        return True
    delegate = entry.get("structured_delegate")
    return runs_on_apples_gpu(delegate) if delegate else "dispatch" not in entry
