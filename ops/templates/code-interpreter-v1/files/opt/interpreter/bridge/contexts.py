"""All the contexts, and the default one of each language."""

import os
import threading
from http import HTTPStatus
from pathlib import Path

from context import Context
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from refusal import RefusalError

DEFAULT_LANGUAGE = "python"
ALIASES = {
    "py": "python",
    "python3": "python",
    "js": "javascript",
    "ts": "typescript",
    "sh": "bash",
}
MAX_CONTEXTS = 100


def find_kernel(language: str) -> KernelSpec:
    """Looks each time, so that a kernel which a user installs is found too."""
    manager = KernelSpecManager(ensure_native_kernel=False)
    specs = map(manager.get_kernel_spec, sorted(manager.find_kernel_specs()))
    by_language = {spec.language.lower(): spec for spec in specs}
    if language not in by_language:
        known = ", ".join(sorted(by_language))
        raise RefusalError(f"there is no kernel for the language '{language}', only for {known}")
    return by_language[language]


def canonical(language: str | None) -> str:
    name = (language or DEFAULT_LANGUAGE).strip().lower()
    return ALIASES.get(name, name)


class Contexts:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.by_id: dict[str, Context] = {}
        self.defaults: dict[str, Context] = {}

    def add(self, language: str, cwd: str) -> Context:
        context = Context(language, find_kernel(language), cwd)
        self.by_id[context.id] = context
        return context

    def default(self, language: str) -> Context:
        with self.lock:
            if language not in self.defaults or self.defaults[language].is_removed:
                self.defaults[language] = self.add(language, os.getcwd())
            return self.defaults[language]

    def all(self) -> list[Context]:
        with self.lock:
            self.default(DEFAULT_LANGUAGE)
            return list(self.by_id.values())

    def find(self, identifier: str) -> Context:
        context = self.by_id.get(identifier)
        if not context:
            raise RefusalError(f"context '{identifier}' was not found", HTTPStatus.NOT_FOUND)
        return context

    def choose(self, identifier: str | None, language: str | None) -> Context:
        return self.find(identifier) if identifier else self.default(canonical(language))

    def create(self, language: str | None, cwd: str | None) -> Context:
        folder = Path(cwd or ".").absolute()
        if not os.path.isdir(folder):
            raise RefusalError(f"cwd '{cwd}' is not a folder")
        with self.lock:
            if len(self.by_id) >= MAX_CONTEXTS:
                full = f"a sandbox can have {MAX_CONTEXTS} contexts: remove one"
                raise RefusalError(full, HTTPStatus.CONFLICT)
            return self.add(canonical(language), str(folder))

    def remove(self, identifier: str) -> None:
        with self.lock:
            context = self.by_id.pop(self.find(identifier).id)
            context.is_removed = True
        context.restart()
