"""`convert run`."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import click

from convert.commands.flags import SETTINGS, flags_of, parse_data
from convert.commands.output import columns, json_flag, reporting
from convert.text import show_shape

if TYPE_CHECKING:
    from convert.running.api import Run
    from registry import Array

_VALUES_SHOWN, _OBJECTS_SHOWN = 6, 20


@click.command(params=flags_of("run"), context_settings=SETTINGS)
@click.argument("model")
@click.argument("data", nargs=-1, metavar="[DATA]...")
@click.option("--save", metavar="FILE.npz", help="Save the outputs, and any tensors that are asked for.")
@click.option("--save-inputs", metavar="FILE.npz", help="Save the inputs, as the model took them.")
@click.option("--draw", metavar="FILE.png", help="Save the picture with its boxes or its mask drawn on it.")
@click.option("--tensor", "tensors", metavar="NAME", multiple=True, help="A tensor inside the model to show and save.")
@click.option("--all-tensors", is_flag=True, help="Show and save every tensor inside the model.")
@json_flag
def run(
    model: str, data: tuple[str, ...], tensors: tuple[str, ...], all_tensors: bool, as_json: bool, **options: Any
) -> None:
    """Run MODEL, and print a summary of its outputs and its top labels, objects or classes.

    DATA is a .npz file, a .npy file or an image, or NAME=FILE for each input. Without it the inputs are random.
    """
    if len(samples := parse_data(data)) > 1:
        raise click.BadParameter("give one file, or NAME=FILE for each input", param_hint="DATA")
    with reporting(as_json, model=model) as result:
        from convert.running.api import run_model

        done = run_model(model, next(iter(samples), None), tensors=all_tensors or tensors, **options)
        groups = {"inputs": done.inputs, "outputs": done.outputs, "tensors": done.tensors}
        summaries = {group: [_summary(*item) for item in arrays.items()] for group, arrays in groups.items()}
        top_labels = [{"label": label, "score": score} for label, score in done.top_labels]
        result.fields |= {"engine": done.engine, **summaries, "top_labels": top_labels, "notes": done.notes}
        if done.objects is not None:
            result.fields["objects"] = [dataclasses.asdict(found) for found in done.objects]
        if done.class_shares is not None:
            result.fields["class_shares"] = [{"label": label, "share": share} for label, share in done.class_shares]
        rows = [(group.removesuffix("s"), *_cells(entry)) for group, entries in summaries.items() for entry in entries]
        result.lines = [
            f"ran {model} on {done.engine}",
            *columns(rows),
            *_findings(done),
            *(f"note: {note}" for note in done.notes),
            *(f"wrote {options[name]}" for name in ("save", "save_inputs", "draw") if options[name]),
        ]


def _findings(done: "Run") -> list[str]:
    if done.objects is not None:
        if not done.objects:
            return ["no objects"]
        rows = [(f"{x.score:.4f}", x.label, " ".join(f"{part:.3f}" for part in x.box)) for x in done.objects]
        lines = ["objects (centre, width, height)", *columns(rows[:_OBJECTS_SHOWN])]
        if len(rows) > _OBJECTS_SHOWN:
            lines.append(f"  and {len(rows) - _OBJECTS_SHOWN} more")
        return lines
    if done.class_shares is not None:
        return ["classes", *columns((f"{share:.1%}", label) for label, share in done.class_shares)]
    if done.top_labels:
        return ["top labels", *columns((f"{score:.4f}", label) for label, score in done.top_labels)]
    return []


def _summary(name: str, array: "Array") -> dict[str, Any]:
    """The statistics are of the finite values."""
    import numpy as np

    is_text = array.dtype.kind in "OSUc"
    first = array.ravel()[:_VALUES_SHOWN]
    found: dict[str, Any] = {"name": name, "type": "string" if is_text else array.dtype.name, "shape": array.shape}
    found["first_values"] = (first.astype(str) if is_text else first).tolist()
    if not is_text:
        numbers = array.astype(float)
        finite = numbers[np.isfinite(numbers)]
        found["not_finite"] = array.size - finite.size
        if finite.size:
            found |= {"min": float(finite.min()), "max": float(finite.max()), "mean": float(finite.mean())}
    return found


def _cells(summary: dict[str, Any]) -> tuple[str, str, str]:
    count, values = math.prod(summary["shape"]), summary["first_values"]
    if count > len(values) and "mean" in summary:
        text = "min {min:.4g}, max {max:.4g}, mean {mean:.4g}".format(**summary)
        if summary["not_finite"]:
            text += f", {summary['not_finite']} not finite"
    else:
        shown = [f"{x:.6g}" if isinstance(x, float) else repr(x) for x in values]
        text = ", ".join([*shown, "..."] if count > len(values) else shown)
    return summary["name"], f"{summary['type']} {show_shape(summary['shape'])}", text
