"""The part of a model that turns text into counts of words, which an app must do itself."""

import shlex

from registry import Refusal, RefusedError
from translators.ir.graph import STRING, Graph, Node, Value, present
from translators.ir.lineage import nodes_behind

COUNTER = "TfIdfVectorizer"
_TOKENIZERS = {"com.microsoft::Tokenizer", "StringSplit", "StringNormalizer"}


def refuse_tokenizing(graph: Graph[Value]) -> None:
    """Names all the tensors to start from at once, as a model may have several columns of text."""
    if not any(x.dtype == STRING for x in graph.inputs):
        return
    counters = [node for node in nodes_behind(graph, graph.outputs) if node.op == COUNTER and _reads_text(graph, node)]
    if not counters:
        return
    starts = shlex.quote(",".join(present(node.outputs)[0].name for node in counters))
    remedy = f"count the words in the app, as that node would, and start the model at the counts with --inputs {starts}"
    raise RefusedError(Refusal(*node.origin, "Core ML cannot tokenize text", remedy) for node in counters)


def _reads_text(graph: Graph[Value], counter: Node[Value]) -> bool:
    is_tokenized = any(node.op in _TOKENIZERS for node in nodes_behind(graph, counter.inputs))
    return is_tokenized or "pool_strings" in counter.attributes
