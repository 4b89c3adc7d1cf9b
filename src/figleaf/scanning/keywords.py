"""The options of a scan as keywords of the public functions, grouped by who heeds them.

Their defaults are those of `ScanOptions`.
"""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import ParamSpec, TypedDict, TypeVar, get_args

from figleaf.options import ModelRefs, PathName, ScanOptions
from figleaf.policy import Policy

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class _ModelKeywords(TypedDict, total=False):
    model: ModelRefs
    device: str
    runtime: str
    precision: str


class MeasureKeywords(_ModelKeywords, total=False):
    """For functions that study one model."""

    policy: Policy | PathName | None
    effort: str | None
    fps: float | str | None


class FlagKeywords(_ModelKeywords, total=False):
    """For functions that flag, and choose the frames themselves."""

    alone: bool


class ScanKeywords(FlagKeywords, total=False):
    """For scans of any input."""

    fps: float | str | None
    depth: int
    passwords: PathName | None


def checked_options(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Makes `**options: Unpack[...]` act as if its keywords were spelt out.

    `help()` lists each with its default, and any other keyword raises `TypeError`.
    """
    declared = signature(function)
    *parameters, options = declared.parameters.values()
    parameters += (
        Parameter(name, Parameter.KEYWORD_ONLY, default=getattr(ScanOptions, name), annotation=kind)
        for name, kind in get_args(options.annotation)[0].__annotations__.items()
    )
    spelt_out = declared.replace(parameters=parameters)

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for name in keywords.keys() - spelt_out.parameters.keys():
            raise TypeError(
                f"{function.__qualname__}() got an unexpected keyword argument {name!r}"
            )
        return function(*arguments, **keywords)

    vars(checked)["__signature__"] = spelt_out
    return checked
