"""A sum of decision trees, apart from any format."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from registry import Array, Invalid, Unsupported
from translators.ir.graph import Node

MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ")  # in every format's order
# The direction from a threshold to the numbers that go the other way than it does.
_OUTWARDS = {"BRANCH_LEQ": 1, "BRANCH_GT": 1, "BRANCH_LT": -1, "BRANCH_GTE": -1}
_NODE_COLUMNS = (
    *("treeids", "nodeids", "featureids", "modes", "values"),
    *("truenodeids", "falsenodeids", "missing_value_tracks_true"),
)
_LEAF_COLUMNS = ("treeids", "nodeids", "ids", "weights")
_MOST_COPIES = 2_000_000


class Branch(NamedTuple):
    feature: int
    mode: str
    threshold: float
    if_true: Any  # a child's key
    if_false: Any
    missing_is_true: bool  # which way NaN goes

    def with_children(self, if_true: Any, if_false: Any) -> "Branch":
        return Branch(self.feature, self.mode, self.threshold, if_true, if_false, self.missing_is_true)

    def with_threshold(self, threshold: float) -> "Branch":
        return Branch(self.feature, self.mode, threshold, self.if_true, self.if_false, self.missing_is_true)


Leaf = Mapping[int, float]  # what it adds to each result
Tree = list[Branch | Leaf]  # from the root on; a child's key is its position


@dataclass(frozen=True)
class Forest:
    trees: list[Tree]
    base: Sequence[float]  # a value for each result

    def __post_init__(self) -> None:
        if not self.trees:
            self.trees.append([{}])  # no runtime takes an empty forest
        if not len(self.base) or any(not 0 <= target < len(self.base) for leaf in self.leaves for target in leaf):
            raise Invalid(f"it has {len(self.base)} results, and a leaf adds to another")

    @staticmethod
    def of(nodes: Mapping[Any, Branch | Leaf], roots: Iterable[Hashable], base: Sequence[float]) -> "Forest":
        """A node with several parents is copied for each, since Core ML allows only one."""
        trees = []
        room = len(nodes) + _MOST_COPIES
        for root in roots:
            tree: Tree = []
            queue = [(root, 0)]
            for key, depth in queue:  # the queue grows as it is read, and a place in it is a position in the tree
                if key not in nodes or depth > len(nodes):
                    raise Invalid("a branch leads to a node that does not exist, or back to itself")
                if len(queue) > room:
                    raise Unsupported(
                        f"its trees share nodes, and would grow by over {_MOST_COPIES} nodes without that"
                    )
                node = nodes[key]
                if isinstance(node, Branch):
                    queue += [(node.if_true, depth + 1), (node.if_false, depth + 1)]
                    node = node.with_children(len(queue) - 2, len(queue) - 1)
                tree.append(node)
            trees.append(tree)
            room -= len(tree)
        return Forest(trees, base)

    @staticmethod
    def of_numbered(nodes: Mapping[tuple[int, int], Branch | Leaf], base: Sequence[float]) -> "Forest":
        """The forest of nodes whose keys are pairs: the tree's number, and the node's number in that tree."""
        children = {key for node in nodes.values() if isinstance(node, Branch) for key in (node.if_true, node.if_false)}
        roots = [key for key in nodes if key not in children]
        if sorted(tree for tree, _ in roots) != sorted({tree for tree, _ in nodes}):
            raise Invalid("one of its trees has no root, or more than one")
        forest = Forest.of(nodes, roots, base)
        if sum(map(len, forest.trees)) < len(nodes):
            raise Invalid("some of its nodes form a cycle, apart from any root")
        return forest

    @staticmethod
    def of_onnx(node: Node[Any] | None, prefix: str, width: int) -> "Forest":
        """The forest of a TreeEnsembleRegressor or TreeEnsembleClassifier. `prefix` starts its leaves' attributes."""
        assert node is not None
        if node.parsed is None:
            node.parsed = Forest._of_attributes(node.attributes, prefix, width)
        return node.parsed

    @staticmethod
    def _of_attributes(attributes: Mapping[str, Any], prefix: str, width: int) -> "Forest":
        def column(name: str) -> list[Any]:
            tensor = attributes.get(f"{name}_as_tensor")
            return list(attributes.get(name) or ()) if tensor is None else tensor.ravel().tolist()

        leaves: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
        weights = [column(f"{prefix}_{name}") for name in _LEAF_COLUMNS]
        _require_one_length(weights, prefix)
        for tree, number, target, weight in zip(*weights, strict=True):
            leaves[tree, number][target] = leaves[tree, number].get(target, 0.0) + weight
        columns = [column(f"nodes_{name}") for name in _NODE_COLUMNS]
        if not columns[-1]:  # missing_value_tracks_true is optional
            columns[-1] = [0] * len(columns[0])
        _require_one_length(columns, "nodes")
        nodes: dict[tuple[int, int], Branch | Leaf] = {}
        for tree, number, feature, mode, threshold, yes, no, missing in zip(*columns, strict=True):
            if mode == "LEAF":
                nodes[tree, number] = leaves[tree, number]
            else:
                nodes[tree, number] = onnx_branch(feature, mode, threshold, (tree, yes), (tree, no), missing)
        base = column("base_values")
        if len(nodes) < len(columns[0]):
            raise Invalid("two of its nodes have the same number")
        if len(base) > width:
            raise Invalid(f"it has {width} results and {len(base)} base values")
        return Forest.of_numbered(nodes, base + [0.0] * (width - len(base)))

    @cached_property
    def leaves(self) -> list[Leaf]:
        return [node for tree in self.trees for node in tree if not isinstance(node, Branch)]

    @cached_property
    def feature_count(self) -> int:
        return 1 + max((node.feature for tree in self.trees for node in tree if isinstance(node, Branch)), default=0)

    def with_branches(self, change: Callable[[Branch], Branch]) -> "Forest":
        return Forest([[change(n) if isinstance(n, Branch) else n for n in tree] for tree in self.trees], self.base)

    def with_leaves(self, change: Callable[[int, Leaf], Leaf], base: Sequence[float]) -> "Forest":
        """`change` is given the number of each leaf's tree too."""
        trees = [[n if isinstance(n, Branch) else change(i, n) for n in tree] for i, tree in enumerate(self.trees)]
        return Forest(trees, base)

    def with_thresholds(self, change: Callable[[Array, Array], Array]) -> "Forest":
        """`change` is given all the thresholds at once, and the direction of each as in `_OUTWARDS`, or 0."""
        branches = [node for tree in self.trees for node in tree if isinstance(node, Branch)]
        thresholds = np.array([branch.threshold for branch in branches], np.float64)
        outwards = np.array([_OUTWARDS.get(branch.mode, 0) for branch in branches], np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            changed = iter(change(thresholds, outwards).tolist())
        return self.with_branches(lambda branch: branch.with_threshold(next(changed)))

    def without_not_equal(self) -> "Forest":
        has_any = any(isinstance(node, Branch) and node.mode == "BRANCH_NEQ" for tree in self.trees for node in tree)
        return self.with_branches(_without_not_equal) if has_any else self

    def onnx_attributes(self, prefix: str) -> dict[str, list[Any]]:
        columns = dict(zip(_column_names(prefix), self._onnx_columns, strict=True))
        return {**columns, "base_values": list(map(float, self.base))}

    @cached_property
    def _onnx_columns(self) -> list[list[Any]]:
        rows: list[tuple[Any, ...]] = []
        weights = []
        for number, tree in enumerate(self.without_not_equal().trees):
            for position, node in enumerate(tree):
                if isinstance(node, Branch):
                    feature, mode, threshold, yes, no, missing_is_true = node
                    rows.append((number, position, feature, mode, threshold, yes, no, int(missing_is_true)))
                else:
                    rows.append((number, position, 0, "LEAF", 0.0, 0, 0, 0))
                    additions = node or {0: 0.0}  # every leaf needs a weight
                    weights += [(number, position, target, weight) for target, weight in additions.items()]
        node_columns = [list(column) for column in zip(*rows, strict=True)]
        leaf_columns = [list(column) for column in zip(*weights, strict=True)]
        return node_columns + leaf_columns


def _column_names(prefix: str) -> list[str]:
    return [f"nodes_{name}" for name in _NODE_COLUMNS] + [f"{prefix}_{name}" for name in _LEAF_COLUMNS]


def onnx_columns(prefix: str) -> dict[str, str]:
    """The attributes that `Forest.of_onnx` reads, as a translator that calls it lists them for the binder."""
    names = ["base_values", *_column_names(prefix)]
    names += [f"{name}_as_tensor" for name in ("base_values", "nodes_values", f"{prefix}_weights")]
    return dict.fromkeys(names, "they are read together, as a forest")


def onnx_branch(feature: int, mode: str, threshold: float, yes: Any, no: Any, missing_is_true: int) -> Branch:
    """NaN is unequal to everything, so in ONNX it passes BRANCH_NEQ whatever the node says of missing values."""
    if mode not in MODES or feature < 0:
        raise Invalid(f"it has a branch of the mode {mode!r} on the feature {feature}")
    return Branch(feature, mode, threshold, yes, no, bool(missing_is_true) or mode == "BRANCH_NEQ")


def _without_not_equal(branch: Branch) -> Branch:
    """A test for "not equal" as one for "equal", because ONNX's "not equal" cannot send NaN to the false child."""
    if branch.mode != "BRANCH_NEQ":
        return branch
    feature, _, threshold, yes, no, missing_is_true = branch
    return Branch(feature, "BRANCH_EQ", threshold, no, yes, not missing_is_true)


def _require_one_length(columns: Sequence[Sequence[Any]], prefix: str) -> None:
    if len(set(map(len, columns))) > 1:
        raise Invalid(f"its attributes {prefix}_* differ in length")
