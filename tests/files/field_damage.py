"""One field of a valid model, changed to another value of its type."""

import copy
import math

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

INTEGERS = [0, 0, 1, 1, 2, 3, 4, 5, 7, 64, -1, -1, -2, -5, 10**6, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 1e-30, 1e9, 3e38, math.inf, -math.inf, math.nan]
TEXTS = ["", "", "x", "\0", "é\n", "NOTSET", "1"]
ATTRIBUTE_TEXTS = ["()", "(0,)", "(-1, -1)", "(1, 2, 3)", "(99999999999,)", "None", "True", "nan", "float16", "int8"]
_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: np.iinfo(np.int32),
    FieldDescriptor.CPPTYPE_INT64: np.iinfo(np.int64),
    FieldDescriptor.CPPTYPE_UINT32: np.iinfo(np.uint32),
    FieldDescriptor.CPPTYPE_UINT64: np.iinfo(np.uint64),
}


def _is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def _is_list(message, field):
    return hasattr(getattr(message, field.name), "append")


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if _is_map(field):
            inner = [value[key] for key in sorted(value) if hasattr(value[key], "DESCRIPTOR")]
        elif field.message_type is None:
            inner = []
        else:
            inner = value if _is_list(message, field) else [value]
        for item in inner:
            yield from _messages(item)


def _texts(messages):
    """A model's own names and words, which make the likeliest wrong ones."""
    found = set()
    for message in messages:
        for field, value in message.ListFields():
            if field.type == field.TYPE_STRING:
                found.update([value] if isinstance(value, str) else value)
    return sorted(found)


def _other_bytes(data, rng):
    """A tensor's elements, or an ONNX attribute's text."""
    if not data or rng.random() < 0.2:
        return rng.choice([b"", data[: len(data) // 2], data * 2, rng.choice(TEXTS).encode()])
    dtype = np.dtype(rng.choice(["<i8", "<i8", "<i4", "<f4"]))
    number = rng.choice(FLOATS) if dtype.kind == "f" else rng.choice(INTEGERS)
    item = np.array(number).astype(dtype).tobytes()
    at = rng.randrange(max(1, len(data) // len(item))) * len(item)
    return (data[:at] + item + data[at + len(item) :])[: len(data)]


def _other_scalar(field, old, texts, rng):
    if field.type == field.TYPE_BYTES:
        return _other_bytes(old or b"", rng)
    if field.type == field.TYPE_STRING:
        return rng.choice(texts if rng.random() < 0.7 else TEXTS)
    if field.type == field.TYPE_BOOL:
        return not old
    if field.type == field.TYPE_ENUM:
        numbers = [value.number for value in field.enum_type.values]
        return rng.choice(numbers if field.enum_type.is_closed or rng.random() < 0.8 else [99])
    if field.cpp_type not in _RANGES:
        return rng.choice(FLOATS)
    limits = _RANGES[field.cpp_type]
    before = old or 0
    number = before + rng.choice([-1, 1]) if rng.random() < 0.3 else rng.choice(INTEGERS)
    return number % (limits.max + 1) if not limits.min <= number <= limits.max else number


def _damage_list(items, field, texts, rng):
    kind, at = rng.randrange(6), rng.randrange(len(items) or 1)
    if not items or kind == 0:
        if field.message_type:
            items.append(copy.copy(items[at]) if items else GetMessageClass(field.message_type)())
        else:
            items.append(_other_scalar(field, None, texts, rng))
    elif kind == 1:
        del items[at]
    elif kind == 2:
        del items[at if rng.random() < 0.5 else 0 :]
    elif field.message_type:
        items[at].CopyFrom(copy.copy(rng.choice(items)))
    else:
        items[at] = _other_scalar(field, items[at], texts, rng)


def _damage_map(entries, rng):
    if keys := sorted(entries):
        key, other = rng.choice(keys), rng.choice(keys)
        if key == other or not hasattr(entries[key], "DESCRIPTOR"):
            del entries[key]
        else:
            entries[key].CopyFrom(entries[other])


def damage_message(root, rng):
    """In place. Each type of message is as likely as any other, so that rare ones are reached."""
    messages = list(_messages(root))
    texts, kind = _texts(messages) or TEXTS, rng.choice(sorted({m.DESCRIPTOR.full_name for m in messages}))
    message = rng.choice(messages if rng.random() < 0.5 else [m for m in messages if m.DESCRIPTOR.full_name == kind])
    present = [field for field, _ in message.ListFields()]
    fields = present if present and rng.random() < 0.8 else list(message.DESCRIPTOR.fields)
    if not fields:
        return
    field = rng.choice(fields)
    value = getattr(message, field.name)
    if _is_map(field):
        _damage_map(value, rng)
    elif _is_list(message, field):
        _damage_list(value, field, texts, rng)
    elif field.message_type is None:
        setattr(message, field.name, _other_scalar(field, value, texts, rng))
    elif not message.HasField(field.name):
        value.SetInParent()
    elif rng.random() < 0.5:
        message.ClearField(field.name)
    else:
        value.Clear()


def _other_attribute(text, rng):
    """MXNet writes every attribute as text. A tuple mostly keeps all but one of its numbers."""
    numbers = text.strip("()[] ").split(",")
    if len(numbers) > 1 and rng.random() < 0.7:
        numbers[rng.randrange(len(numbers))] = str(rng.choice(INTEGERS))
        return f"({','.join(numbers)})"
    return str(rng.choice(rng.choice([INTEGERS, INTEGERS, FLOATS, ATTRIBUTE_TEXTS])))


def damage_symbol(symbol, rng):
    """In place, on an MXNet symbol's JSON."""
    nodes = symbol["nodes"]
    node, kind = rng.choice(nodes), rng.randrange(8)
    attributes = next((node[key] for key in ("attrs", "attr", "param") if node.get(key)), None)
    entries = node["inputs"] if node["inputs"] and rng.random() < 0.85 else symbol["heads"]
    if node.get("subgraphs") and rng.random() < 0.5:
        damage_symbol(rng.choice(node["subgraphs"]), rng)
    elif attributes and kind < 4:
        name = rng.choice(sorted(attributes))
        attributes[name] = _other_attribute(attributes[name], rng)
    elif attributes and kind == 4:
        del attributes[rng.choice(sorted(attributes))]
    elif kind in (0, 5):
        key = rng.choice(["op", "name"])
        node[key] = rng.choice(nodes)[key]
    elif entries and kind in (1, 6):
        entry = rng.choice(entries)
        if rng.random() < 0.5:
            entries.remove(entry)
        else:
            entries.append(list(entry))
    elif entries:
        rng.choice(entries)[rng.random() < 0.3] = rng.randrange(-1, len(nodes) + 1)
