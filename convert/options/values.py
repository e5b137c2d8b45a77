"""A caller's keywords as options, checked against their declarations."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from convert.options.declared import ALL, READING, Options, declared_in, flag
from convert.text import suggestion
from registry import ConversionError

_USELESS = {"kv_cache": ("labels",), "detector": ("image_output",), "segmenter": ("image_output",)}  # by task
_OF_CLASSIFIERS = ("labels_for", "label_name", "probabilities_name", "softmax")


def read_options(keywords: Mapping[str, Any]) -> Options:
    known = declared_in(Options)
    if unknown := sorted(keywords.keys() - known):
        raise ConversionError(f"there is no option {unknown[0]!r}{suggestion(unknown[0], known)}")
    # An option is read more than once, which would leave an iterator empty.
    values: dict[str, Any] = {name: list(x) if isinstance(x, Iterator) else x for name, x in keywords.items()}
    options = Options(**values)
    for name in options.given():
        _check_value(name, values[name])
    return options


def _check_value(name: str, value: Any) -> None:
    option = ALL[name]
    if option.choices and value not in option.choices:
        raise ConversionError(f"{name} must be {' or '.join(map(repr, option.choices))}, not {value!r}")
    if option.values and not option.values.accepts(value):
        raise ConversionError(f"{name} must be {option.values.described}, not {value!r}")
    if option.needs and option.form == "text":
        as_text(value, name)


def _not_for(options: Options, to: str) -> list[str]:
    """The given options that the target has no use for."""
    limited = (name for name in options.given() if to not in (ALL[name].targets or [to]))
    return [name for name in limited if ALL[name].idle_value is None or getattr(options, name) != ALL[name].idle_value]


def check_for_target(options: Options, to: str) -> None:
    """An option that would have no effect is an error."""
    if useless := _not_for(options, to):
        *others, last = (f".{target}" for target in ALL[useless[0]].targets or ())
        targets = f"{', '.join(others)} and {last}" if others else last
        raise ConversionError(f"{useless[0]} ({flag(useless[0])}) is for {targets} targets")
    for name in options.given():
        if (needed := ALL[name].needs) and not options.is_given(needed):
            raise ConversionError(f"{name} ({flag(name)}) means nothing alone; give its {needed} with {flag(needed)}")


def suited_to_target(options: Options, to: str) -> Options:
    """Returns the options without those that are for other targets, and without those that need a dropped one."""
    dropped = _not_for(options, to)
    dropped += [name for name in options.given() if ALL[name].needs in dropped]
    return replace(options, **{name: getattr(Options, name) for name in dropped})


def for_reading(options: Options) -> Options:
    """Returns only the options that say how to read the source. With these it keeps its own names and layouts."""
    names = (name for name, option in declared_in(Options).items() if option.topic == READING)
    return Options(**{name: getattr(options, name) for name in names})


def check_for_command(options: Options, command: str) -> None:
    if useless := [name for name in options.given() if command not in ALL[name].commands]:
        raise ConversionError(f"{useless[0]} is an option of a conversion, and has no effect on a {command}")


def as_names(given: Any, option: str) -> list[str]:
    if given is None:
        return []
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Iterable) or not all(isinstance(name, str) for name in names):
        raise ConversionError(f"{option} must be a name or a list of names, not {given!r}")
    return list(dict.fromkeys(names))


def as_text(given: Any, option: str) -> str:
    # A command line that is not UTF-8 arrives with lone surrogates, which protobuf does not take.
    if not isinstance(given, str) or given.encode(errors="replace").decode() != given:
        raise ConversionError(f"{option} ({flag(option)}) must be text, not {given!r}")
    return given


def as_texts(given: Any, option: str) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise ConversionError(f"{option} must map text to text, not {given!r}")
    return {as_text(key, option): as_text(text, option) for key, text in (given or {}).items()}


def check_task(options: Options) -> None:
    """An option that the task has no use for is an error."""
    for task in filter(options.is_given, _USELESS):
        others = [name for name in (*_USELESS, *_OF_CLASSIFIERS, *_USELESS[task]) if name != task]
        if given := list(filter(options.is_given, others)):
            raise ConversionError(f"{flag(given[0])} cannot be combined with {flag(task)}")
    if options.detector and options.io_precision == "float16":
        raise ConversionError("Core ML's suppression takes no float16, so --detector needs float32 outputs")
