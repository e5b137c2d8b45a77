"""A run of a graph's nodes, moved into a local function."""

import onnx
from onnx import helper

DOMAIN = "local"


def subgraphs(node):
    return [attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH]


def names_read(node):
    """From outside the node."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {x.name for x in graph.input} | {name for inner in graph.node for name in inner.output}
        names += [name for inner in graph.node for name in names_read(inner) if name not in own]
    return names


def outline_function(model, rng):
    """In place. Some of the nodes' attributes become the function's: given by the call, or by default."""
    nodes = list(model.graph.node)
    start = rng.randrange(len(nodes))
    end = rng.randint(start + 1, len(nodes))
    body, made = nodes[start:end], [name for node in nodes[start:end] for name in node.output]
    wanted = {name for node in nodes[end:] for name in names_read(node)} | {y.name for y in model.graph.output}
    inputs = list(dict.fromkeys(name for node in body for name in names_read(node) if name not in made))
    if not (outputs := [name for name in made if name in wanted]):
        return
    name = f"f{len(model.functions)}"
    call = helper.make_node(name, inputs, outputs, domain=DOMAIN)
    if not model.functions:
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    function = helper.make_function(DOMAIN, name, inputs, outputs, body, model.opset_import)
    for number, attribute in enumerate(attribute for node in function.node for attribute in node.attribute):
        if attribute.type != attribute.GRAPH and rng.random() < 0.4:
            is_default = rng.random() < 0.3
            (passed := (function.attribute_proto if is_default else call.attribute).add()).CopyFrom(attribute)
            passed.name = f"a{number}"
            if not is_default:
                function.attribute.append(passed.name)
            attribute.CopyFrom(onnx.AttributeProto(name=attribute.name, type=attribute.type, ref_attr_name=passed.name))
    model.functions.append(function)
    del model.graph.node[start:end]
    model.graph.node.insert(start, call)
