"""`list_operators`: the support table, from the registry."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx

import registry
from convert.files.reading import PathLike
from convert.plugins import plugins_loaded
from translators.analysis.schema import CURRENT_OPSET, ML, ML_DOMAIN, find_schema

_ONNX_TARGETS = {
    "mlmodel": (registry.onnx_to_nn, registry.onnx_to_classic),
    "mlpackage": (registry.onnx_to_mil,),
    "mxnet": (registry.onnx_to_mxnet,),
}
_OTHER_SOURCES = {
    "neuralnetwork": registry.nn_to_onnx,
    "mlprogram": registry.mil_to_onnx,
    "classical": registry.classic_to_onnx,
    "mxnet": registry.mxnet_to_onnx,
}
_READ_AS = {f"{ML}TreeEnsemble": f"{ML}TreeEnsembleRegressor", f"{ML}CastMap": f"{ML}DictVectorizer"}
_BUILT_ON = {"com.microsoft::Unique": "Unique"}  # an operator that only some targets have
_SETTLED_ON_READING = {"Constant", "Identity"}


@dataclass(frozen=True)
class OperatorSupport:
    """How each target takes an operator of a `source`: "onnx", "neuralnetwork", "mlprogram", "classical" or "mxnet".

    A route is "direct" for a rule of its own, "composed" for one that builds it from other operators, or None.
    """

    source: str
    operator: str
    routes: Mapping[str, str | None]


def list_operators(*, plugins: PathLike | Sequence[PathLike] | None = None) -> tuple[OperatorSupport, ...]:
    """Every operator of ONNX, and each of the other formats' that has a translator, those of `plugins` included.

    A route may still refuse some forms of its operator: `inspect_model` gives the answer for a model.
    """
    with plugins_loaded(plugins):
        others = [
            OperatorSupport(source, name, {"onnx": "direct"})
            for source, direction in _OTHER_SOURCES.items()
            for name in sorted(direction.translators, key=lambda name: (name.lower(), name))
        ]
        return (*_onnx_operators(), *others)


def _onnx_operators() -> Iterator[OperatorSupport]:
    domains = {"": "", ML_DOMAIN: ML}
    schemas = [x for x in onnx.defs.get_all_schemas_with_history() if x.since_version <= CURRENT_OPSET]
    names = {domains[schema.domain] + schema.name for schema in schemas if schema.domain in domains}
    upgrades = {key.partition("-")[0] for key in registry.upgrade.translators}
    own = {to: {name for x in directions for name in x.translators} for to, directions in _ONNX_TARGETS.items()}
    foreign = {name for name in set(registry.decompose.translators).union(*own.values()) if "::" in name}
    for name in sorted(names | upgrades | foreign, key=lambda name: ("::" in name, name.lower())):
        common = "composed" if _is_composed(name, name in upgrades) else None
        routes = {to: "direct" if name in rules else common for to, rules in own.items()}
        if _is_refused(_READ_AS.get(name, name)):  # only Core ML's classical models have these
            routes = dict.fromkeys(own) | {"mlmodel": routes["mlmodel"]}
        if name in _BUILT_ON:
            routes = {to: "composed" if _BUILT_ON[name] in rules else None for to, rules in own.items()}
        yield OperatorSupport("onnx", name, routes)


def _is_refused(name: str) -> bool:
    """Some decompositions are registered only to give a better reason."""
    translator = registry.decompose.translators.get(name)
    return translator is not None and getattr(translator.function, "__name__", "") == "refuse"


def _is_composed(name: str, has_upgrade: bool) -> bool:
    """The upgrade of an old version only leads to the current one, unless the operator is gone."""
    schema: Any = find_schema(name, CURRENT_OPSET)
    if name in _SETTLED_ON_READING or name in registry.decompose.translators or name in registry.upgrade.translators:
        return True
    if schema is None or schema.deprecated:
        return has_upgrade
    return schema.has_function or schema.has_context_dependent_function
