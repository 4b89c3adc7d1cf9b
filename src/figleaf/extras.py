"""The libraries that only some commands need."""

from importlib.util import find_spec

from figleaf.errors import SetupError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if absent := [module for module in modules if find_spec(module) is None]:
        # pip keeps the figleaf that is installed, wherever it came from, and adds the extra.
        raise SetupError(f"{purpose} needs {', '.join(absent)}: pip install 'figleaf[{extra}]'")
