"""The translators of each direction, the binding of a node to a translator's signature, and the errors."""

import importlib
import inspect
import json
import os
import traceback
import types
import typing
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
_ROOT = os.path.dirname(__file__) + os.sep
_LONGEST_LINE = 900  # characters
_MOST_SHOWN = 5  # reasons for one operator, and nodes for one reason
_OUR_FILES = (__file__, f"{_ROOT}convert{os.sep}", f"{_ROOT}translators{os.sep}")


def shortened(message: str) -> str:
    """The message, with the middle of any very long line cut out. A model's names may be of any length."""
    half = _LONGEST_LINE // 2
    lines = message.split("\n")
    return "\n".join(line if len(line) <= _LONGEST_LINE else f"{line[:half]} [...] {line[-half:]}" for line in lines)


class ConversionError(Exception):
    """A model or an option that cannot be converted. The message says why."""

    def __str__(self) -> str:
        return shortened(super().__str__())


class ConversionWarning(UserWarning):
    """The converted model differs from the source in a way that its caller should know."""


class Unsupported(ConversionError):
    """Why one node cannot be translated. The walker adds which node it is."""

    remedy = "export the model without this form of the operator, or end the model before it (--outputs)"

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        super().__init__(reason)
        if remedy:
            self.remedy = remedy


class UnknownShape(Unsupported):
    """The translation needs a size or a rank that is only known at run time."""

    remedy = "pin the input sizes with --input-shape NAME=D0,D1,... (input_shapes in Python)"


class Invalid(Unsupported):
    """The node cannot run in its own format either."""

    remedy = "check that the source model runs, at the sizes given with --input-shape if there are any"


class Fault(Unsupported):
    """A bug in model-convert or in a plugin. Nothing is known to be wrong with the model."""

    @staticmethod
    def of(error: Exception, plugin_file: str | None = None) -> "Fault":
        """Names the last line that ran in the plugin, or else in model-convert."""
        frames = list(traceback.extract_tb(error.__traceback__))
        if plugin_file:
            blamed = "a plugin"
            remedy = "mend the plugin"
            frames = [frame for frame in frames if frame.filename == plugin_file] or frames
        else:
            blamed = "model-convert"
            remedy = "report this message; until it is mended, see --outputs and --plugin"
            frames = [frame for frame in frames if frame.filename.startswith(_OUR_FILES)] or frames
        place = f"{frames[-1].filename.removeprefix(_ROOT)}, line {frames[-1].lineno}"
        cause = " ".join(str(error).split())
        return Fault(f"a fault of {blamed}, at {place}: {type(error).__name__}: {cause}", remedy)


@dataclass(frozen=True)
class Refusal:
    operator: str
    node: str
    reason: str
    remedy: str


class RefusedError(ConversionError):
    """Every node of a model that cannot be translated."""

    def __init__(self, refusals: Iterable[Refusal]) -> None:
        self.refusals = tuple(refusals)
        super().__init__(self.refusals)

    def __str__(self) -> str:
        groups: dict[str, dict[tuple[str, str], list[str]]] = {}
        for refusal in self.refusals:
            causes = groups.setdefault(refusal.operator, {})
            causes.setdefault((refusal.reason, refusal.remedy), []).append(repr(refusal.node))
        count = len({(refusal.operator, refusal.node) for refusal in self.refusals})
        noun = "node" if count == 1 else "nodes"
        lines = [f"{count} {noun} cannot be converted:"]
        for operator, causes in groups.items():
            lines.append(f"  {operator if operator.isprintable() else repr(operator)}")
            for (reason, remedy), nodes in list(causes.items())[:_MOST_SHOWN]:
                rest = f" and {len(nodes) - _MOST_SHOWN:,} more" if len(nodes) > _MOST_SHOWN else ""
                places = ", ".join(nodes[:_MOST_SHOWN]) + rest
                lines += [f"    {reason}", f"      at: {places}", f"      way forward: {remedy}"]
            if len(causes) > _MOST_SHOWN:
                lines.append(f"    and for {len(causes) - _MOST_SHOWN:,} more reasons, which --json lists")
        return shortened("\n".join(lines))


# An input annotated with one of these must be a constant, and arrives as that type.
_CONSTANT_FORMS: dict[Any, Callable[[Array], Any]] = {
    Array: lambda array: array,
    list[int]: lambda array: [int(item) for item in array.flat],
    int: lambda array: int(array.item()),
    float: lambda array: float(array.item()),
    list[bool]: lambda array: [bool(item) for item in array.flat],
    bool: lambda array: bool(array.item()),
    str: lambda array: str(array.item()),
}


_REQUIRED = inspect.Parameter.empty


def _without_none(annotation: Any) -> Any:
    """`X` for the annotation `X | None`. Any other annotation is returned as it is."""
    if typing.get_origin(annotation) not in (typing.Union, types.UnionType):
        return annotation
    kinds = [kind for kind in typing.get_args(annotation) if kind is not type(None)]
    return kinds[0] if len(kinds) == 1 else annotation


class _Parameter(NamedTuple):
    """One parameter of a translator, with what its annotation asks for."""

    name: str
    default: Any
    choices: tuple[Any, ...] | None
    as_constant: Callable[[Array], Any] | None
    is_tuple: bool

    @staticmethod
    def of(parameter: inspect.Parameter) -> "_Parameter":
        origin = typing.get_origin(parameter.annotation)
        choices = typing.get_args(parameter.annotation) if origin is Literal else None
        form = _CONSTANT_FORMS.get(str if choices else _without_none(parameter.annotation))
        return _Parameter(parameter.name, parameter.default, choices, form, origin is tuple)

    def bind_input(self, value: Any) -> Any:
        if value is None:
            if self.default is _REQUIRED:
                raise Invalid(f"input {self.name!r} is missing")
            return self.default
        if self.as_constant is None:
            return value
        if value.const is None:
            # A guessed input follows a refused node, and might have been a constant had that node been converted.
            refusal = UnknownShape if value.guessed else Unsupported
            raise refusal(
                f"input {self.name!r} is computed at run time, and must be a constant",
                "store that input as a weight; if it depends on input sizes, pin them with --input-shape",
            )
        try:
            constant = self.as_constant(value.const)
        except (OverflowError, ValueError) as error:
            raise Invalid(f"input {self.name!r} has the wrong type or shape: {error}") from error
        return self.bind_attribute(constant)

    def bind_attribute(self, value: Any) -> Any:
        if value is _REQUIRED:
            raise Invalid(f"attribute {self.name!r} is missing")
        if self.choices is not None and value not in self.choices:
            choices = " or ".join(map(repr, self.choices))
            raise Unsupported(f"attribute {self.name}={value!r} is not supported, only {choices}")
        return value


class _Signature(NamedTuple):
    inputs: list[_Parameter]
    takes_more_inputs: bool
    keywords: dict[str, _Parameter]

    @staticmethod
    def of(function: Callable[..., Any]) -> "_Signature":
        _builder, *parameters = inspect.signature(function, eval_str=True).parameters.values()
        return _Signature(
            [_Parameter.of(p) for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_POSITIONAL)],
            any(p.kind is p.VAR_POSITIONAL for p in parameters),
            {p.name: _Parameter.of(p) for p in parameters if p.kind is p.KEYWORD_ONLY},
        )


@dataclass(eq=False, repr=False)
class Translator:
    """A function whose signature is an operator: a builder, then inputs by position and attributes by keyword.

    A keyword named `output_count` receives the number of the node's outputs.
    """

    function: Callable[..., Any]
    ignored: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def plugin_file(self) -> str | None:
        """Where a user's translator is defined. None for one of ours."""
        if _is_ours(self.function):
            return None
        code = getattr(_without_partial(self.function), "__code__", None)
        return code.co_filename if code else repr(self.function)

    @cached_property
    def _signature(self) -> _Signature:
        return _Signature.of(self.function)

    def bind_inputs(self, inputs: Sequence[Any]) -> list[Any]:
        """`inputs` holds None where the node omits one. Raises for any that the function would not read."""
        signature = self._signature
        waiting = list(inputs)
        bound = []
        for parameter in signature.inputs:
            bound.append(parameter.bind_input(waiting.pop(0) if waiting else None))
        if signature.takes_more_inputs or not waiting:
            return bound + waiting
        for position, value in enumerate(waiting, len(bound)):
            if value is not None:
                raise Unsupported(f"input {position} is not supported")
        return bound

    def bind_named_inputs(self, inputs: Mapping[str, Sequence[Any]]) -> list[Any]:
        """For a format that names its inputs. A parameter annotated `tuple[...]` takes several values."""
        positional = self._signature.inputs
        if surplus := sorted(set(inputs) - {p.name for p in positional} - set(self.ignored)):
            raise Unsupported(f"input {surplus[0]!r} is not supported")
        bound = []
        for parameter in positional:
            values = inputs.get(parameter.name, ())
            if values and parameter.is_tuple:
                bound.append(tuple(values))
            elif len(values) > 1:
                raise Invalid(f"input {parameter.name!r} has {len(values)} values")
            else:
                bound.append(parameter.bind_input(values[0] if values else None))
        return bound

    def bind_attributes(
        self, attributes: Mapping[str, Any], defaults: Mapping[str, Any], output_count: int
    ) -> dict[str, Any]:
        """Raises for any attribute that the function would not read, unless it has its default value."""
        keywords = self._signature.keywords
        for name, value in attributes.items():
            if name in keywords or name in self.ignored:
                continue
            default: Any = defaults.get(name)
            if not np.array_equal(value, default):
                shown = f"{name}={value!r}" if isinstance(value, int | float | str | list) else repr(name)
                raise Unsupported(f"attribute {shown} is not supported")
        if not keywords:
            return {}
        given = {**defaults, **attributes, "output_count": output_count}
        return {name: p.bind_attribute(given.get(name, p.default)) for name, p in keywords.items()}


_temporary: ContextVar[dict["Direction", dict[str, Translator]] | None] = ContextVar("temporary", default=None)


@contextmanager
def temporary_translators() -> Iterator[None]:
    """Users' translators that are registered in the block are forgotten at its end, and unseen by other threads."""
    token = _temporary.set({direction: dict(found) for direction, found in (_temporary.get() or {}).items()})
    try:
        yield
    finally:
        _temporary.reset(token)


class Direction:
    """A decorator map from operator names to translators, filled from `package` on first use.

    A translator from outside that package is a user's, and takes the place of the package's for the same operator.
    """

    def __init__(self, package: str) -> None:
        self._package = package
        self._own: dict[str, Translator] = {}
        self._users: dict[str, Translator] = {}
        self.registered_by: dict[str, str] = {}  # for each of our operators, the module whose import registers it

    def __call__(self, *operators: str, ignore: Mapping[str, str] | None = None) -> Callable[[Function], Function]:
        """Register a translator. `ignore` maps each harmless attribute to the reason why it is harmless."""
        if not operators or not all(isinstance(operator, str) for operator in operators):
            raise TypeError('the decorator takes the names of operators, as in @decompose("my.ops::Swish")')

        def register(function: Function) -> Function:
            temporary = _temporary.get()
            if _is_ours(function):
                table = self._own
                if repeated := table.keys() & operators:
                    raise ValueError(f"{self._package} has two translators for {min(repeated)}")
                self.registered_by |= dict.fromkeys(operators, _module_being_imported())
            elif temporary is None:
                table = self._users
            else:
                table = temporary.setdefault(self, {})
            table |= dict.fromkeys(operators, Translator(function, ignore or {}))
            return function

        return register

    def find(self, operator: str) -> Translator | None:
        """Imports only the module that has this operator, since most of a small conversion's time goes to imports."""
        temporary = _temporary.get()
        if temporary and operator in temporary.get(self, ()):
            return temporary[self][operator]
        if operator in self._users:
            return self._users[operator]
        if operator not in self._own and operator in self._modules:
            importlib.import_module(f"{self._package}.{self._modules[operator]}")
        return self._own.get(operator)

    @cached_property
    def _modules(self) -> dict[str, str]:
        """The module of each operator."""
        return {op: module for module, ops in _index()[self._package].items() for op in ops.split()}

    @cached_property
    def _loaded(self) -> dict[str, Translator]:
        import pkgutil

        package = importlib.import_module(self._package)
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{self._package}.{module.name}")
        return self._own

    @property
    def translators(self) -> Mapping[str, Translator]:
        """All of them."""
        temporary = (_temporary.get() or {}).get(self, {})
        return ChainMap(temporary, self._users, self._loaded) if temporary or self._users else self._loaded


@cache
def _index() -> dict[str, dict[str, str]]:
    """For each direction's package, the operators of each module. `.ci/generate.py` writes it from the decorators."""
    return json.loads(Path(_ROOT, "translators", "index.json").read_bytes())


def _module_being_imported() -> str:
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()) if frame.f_code.co_name == "<module>")
    return next(frames).f_globals["__name__"]


def _without_partial(function: Callable[..., Any]) -> Any:
    """The function that a `functools.partial` wraps. Any other is returned as it is."""
    return getattr(function, "func", function)


def _is_ours(function: Callable[..., Any]) -> bool:
    return _without_partial(function).__module__.startswith("translators.")


upgrade = Direction("translators.upgrade")  # keyed by operator and version, as in "Softmax-11"
decompose = Direction("translators.decompose")
onnx_to_nn = Direction("translators.onnx_to_nn")
nn_to_onnx = Direction("translators.nn_to_onnx")
mil_to_onnx = Direction("translators.mil_to_onnx")
onnx_to_mil = Direction("translators.onnx_to_mil")
mxnet_to_onnx = Direction("translators.mxnet_to_onnx")
onnx_to_mxnet = Direction("translators.onnx_to_mxnet")
classic_to_onnx = Direction("translators.classic_to_onnx")  # Core ML's trees, linear models and the like
onnx_to_classic = Direction("translators.onnx_to_classic")
