"""Write the files that follow from a schema, the translators or the options' declarations. A test holds them current.

    python .ci/generate.py

The builders' stubs let mypy check each operator's name and attributes. MXNet's need the interpreter that the tests use.
"""

import dataclasses
import json
import keyword
import re
import sys
from collections import defaultdict
from pathlib import Path

from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry
from coremltools.proto import NeuralNetwork_pb2
from onnx import defs

import registry
from convert.options import declared
from translators.analysis.schema import CURRENT_OPSET
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.builders.mxnet.builder import MxnetBuilder

ROOT = Path(__file__).parents[1]
NOTICE = "# Written by .ci/generate.py. Do not edit.\n"
LIST_MXNET_OPERATORS = """
import json
import numpy as np
from mxnet.operator import get_all_registered_operators, get_operator_arguments

found = {}
for name in get_all_registered_operators():
    arguments = get_operator_arguments(name)
    found[name] = [key for key, kind in zip(arguments.names, arguments.types) if "Symbol" not in kind]
results = [np.array(json.dumps(found))]
"""


def stub(name, operators, inputs="*inputs: Any", builder=object):
    """`operators` maps each name to its keywords. One that `builder` defines itself is left out."""
    lines = [NOTICE, "from typing import Any", "", "from translators.ir.graph import Value", "", f"class {name}:"]
    for op, keywords in sorted(operators.items()):
        if op.isidentifier() and not keyword.iskeyword(op) and op not in vars(builder):
            named = [f"{key}: Any = ..." for key in dict.fromkeys(keywords) if not keyword.iskeyword(key)]
            parameters = ["self", *([inputs] if named or inputs != "*" else []), *named]
            lines.append(f"    def {op}({', '.join(parameters)}) -> Value: ...")
    return "\n".join(lines) + "\n"


def onnx_stub():
    operators = {}
    for name in {schema.name for schema in defs.get_all_schemas() if not schema.domain}:
        if defs.has(name, CURRENT_OPSET):
            operators[name] = sorted(defs.get_schema(name, CURRENT_OPSET).attributes)
    return stub("OnnxOperators", operators)


def layers_stub():
    fields = NeuralNetwork_pb2.NeuralNetworkLayer.DESCRIPTOR.oneofs[0].fields
    layers = {field.name: ["rank", *field.message_type.fields_by_name] for field in fields}
    return stub("Layers", layers, builder=NeuralNetworkBuilder)


def program_stub():
    operators = {
        name: sorted({key for op in versions.values() for key in op.input_spec.input_types if key[0] != "_"})
        for name, versions in SSAOpRegistry.core_ops.items()
        if not name.startswith("_")
    }
    return stub("ProgramOps", operators, inputs="*", builder=MilBuilder)


def mxnet_stub():
    sys.path.append(str(ROOT / "tests"))
    from support import real_mxnet

    (text,) = real_mxnet.run_code(LIST_MXNET_OPERATORS)
    operators = {name: ["gives", *keys] for name, keys in json.loads(text.item()).items() if name[0] != "_"}
    written = stub("MxnetOperators", operators, builder=MxnetBuilder)
    return written.replace("ir.graph import Value", "builders.mxnet.builder import Entry").replace("Value:", "Entry:")


def keywords_stub():
    lines = [NOTICE, "from collections.abc import Iterable, Mapping, Sequence", "from typing import Any, TypedDict", ""]
    lines.append("from convert.options.declared import Data, Names, PathLike, PerImage")
    for header, options in (
        ("Keywords(TypedDict, total=False)", declared.Options),
        ("CheckKeywords(Keywords, total=False)", declared.CheckOptions),
    ):
        lines += ["", f"class {header}:", *(f"    {field.name}: {field.type}" for field in dataclasses.fields(options))]
    return "\n".join(lines) + "\n"


def translator_index():
    index = {}
    for direction in vars(registry).values():
        if isinstance(direction, registry.Direction):
            modules = defaultdict(list)
            for operator in sorted(direction._loaded):
                modules[direction.registered_by[operator].removeprefix(f"{direction._package}.")].append(operator)
            index[direction._package] = {module: " ".join(operators) for module, operators in modules.items()}
    return json.dumps(index, indent=1, sort_keys=True) + "\n"


def options_page():
    """docs/command-line.md, with its tables of options written anew."""
    lines = []
    for topic in declared.TOPICS:
        lines += ["", f"| {topic} | Meaning | Targets | Also in |", "|---|---|---|---|"]
        for name, option in declared.ALL.items():
            if option.topic == topic:
                flag = " ".join(filter(None, (declared.flag(name), option.metavar))).replace("|", "\\|")
                meaning = option.help + (f" [More]({option.page})" if option.page else "")
                commands = [f"`{command}`" for command in option.commands]
                lines.append(
                    f"| `{flag}` | {meaning} | {', '.join(option.targets or ['all'])} | {', '.join(commands)} |"
                )
    page = (ROOT / "docs/command-line.md").read_text(encoding="utf-8")
    between = re.compile(r"(?<=<!-- options: written by .ci/generate.py -->\n).*(?=<!-- end of options -->)", re.DOTALL)
    return between.sub(lambda _: "\n".join([*lines, "", ""]), page)


FILES = {
    "translators/builders/onnx/operators.pyi": onnx_stub,
    "translators/builders/coreml/layers.pyi": layers_stub,
    "translators/builders/coreml/program_ops.pyi": program_stub,
    "translators/builders/mxnet/operators.pyi": mxnet_stub,
    "convert/options/keywords.pyi": keywords_stub,
    "translators/index.json": translator_index,
    "docs/command-line.md": options_page,
}

if __name__ == "__main__":
    for path, write in FILES.items():
        (ROOT / path).write_text(write(), encoding="utf-8")
