"""`convert verify`."""

from typing import TYPE_CHECKING, Any

import click

from convert.commands.flags import SETTINGS, flags_of
from convert.commands.output import columns, json_flag, plain, reporting
from convert.verification import wording

if TYPE_CHECKING:
    from convert.verification.results import Verification

STATUSES = {"passed": 0, "different": 3, "unverified": 4}


@click.command(params=flags_of("verify"), context_settings=SETTINGS)
@click.argument("source")
@click.argument("target")
@json_flag
def verify(source: str, target: str, as_json: bool, **options: Any) -> None:
    """Run SOURCE and TARGET on the same inputs, and name the first node at which they differ.

    The options of a conversion say how TARGET's inputs and outputs differ from SOURCE's. They are not needed for an
    ONNX or Core ML target that this tool wrote.

    Exit status: 0 the same, 1 bad input, 2 wrong usage, 3 different, 4 nothing could be verified.
    """
    with reporting(as_json, source=source, target=target) as result:
        from convert.verification.api import verify_model

        verification = verify_model(source, target, **options)
        result.fields |= plain(verification)
        result.lines = describe(verification)
        if options["report"]:
            result.lines.append(f"wrote {options['report']}")
        result.status = STATUSES[verification.status]


def describe(verification: "Verification") -> list[str]:
    rows = [[y.name, *wording.measures(y), y.problem or "ok"] for y in verification.outputs]
    lines = columns(wording.facts(verification), indent="")
    if rows:
        heading = ["output", *wording.MEASURES, ""]
        lines += ["", *columns([heading, *rows]), ""]
    lines += [f"note: {note}" for note in verification.notes]
    return [*lines, *wording.findings(verification), wording.VERDICTS[verification.status]]
