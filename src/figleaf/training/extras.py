"""The libraries that only some training needs."""

from importlib.util import find_spec

from figleaf.errors import SetupError


def require_train_extra(purpose: str, *modules: str) -> None:
    if absent := [module for module in modules if find_spec(module) is None]:
        raise SetupError(
            f"{purpose} needs {' and '.join(absent)}: in figleaf's folder, pip install '.[train]'"
        )
