"""The options as typed keywords. Type checkers read the stub beside this file, which .ci/generate.py writes."""

from typing import Any, TypedDict

from convert.options.declared import CheckOptions, Options, declared_in

_OF_A_CONVERSION = dict.fromkeys(declared_in(Options), Any)
Keywords = TypedDict("Keywords", _OF_A_CONVERSION, total=False)
CheckKeywords = TypedDict(
    "CheckKeywords", _OF_A_CONVERSION | dict.fromkeys(declared_in(CheckOptions), Any), total=False
)
