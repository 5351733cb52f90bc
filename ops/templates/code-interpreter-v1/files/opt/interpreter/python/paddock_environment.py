"""Called by the bridge, inside the Python kernel."""

import os

saved: dict[str, str] = {}


def assign(variables: dict[str, str]) -> None:
    os.environ.update(variables)


def save(variables: dict[str, str]) -> None:
    saved.clear()
    saved.update({name: os.environ[name] for name in variables if name in os.environ})


def restore(variables: dict[str, str]) -> None:
    for name in variables:
        os.environ.pop(name, None)
    assign(saved)
