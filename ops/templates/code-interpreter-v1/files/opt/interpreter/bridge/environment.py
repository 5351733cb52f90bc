"""Code that changes a running kernel's environment variables, in each kernel's language."""

import json
from dataclasses import dataclass
from typing import Protocol

Variables = dict[str, str]


class Setter(Protocol):
    def assign(self, variables: Variables) -> str: ...

    def save(self, variables: Variables) -> str:
        """Remembers what those variables are now, for `restore`."""

    def restore(self, variables: Variables) -> str: ...


@dataclass
class Helper:
    """Our Python and JavaScript kernels have a function for each. JSON is valid in both."""

    module: str

    def call(self, function: str, variables: Variables) -> str:
        return f"{self.module}.{function}({json.dumps(variables, ensure_ascii=False)})"

    def assign(self, variables: Variables) -> str:
        return self.call("assign", variables)

    def save(self, variables: Variables) -> str:
        return self.call("save", variables)

    def restore(self, variables: Variables) -> str:
        return self.call("restore", variables)


class Bash:
    """Its kernel types into a terminal, which would act on control characters."""

    @staticmethod
    def quote(text: str) -> str:
        return "$'" + "".join(f"\\x{byte:02x}" for byte in text.encode()) + "'"

    def names(self, variables: Variables) -> str:
        return " ".join(map(self.quote, variables))

    def assign(self, variables: Variables) -> str:
        return "export " + " ".join(self.quote(f"{k}={v}") for k, v in variables.items())

    def save(self, variables: Variables) -> str:
        return f"_paddock_saved=$(declare -p {self.names(variables)} 2>/dev/null || true)"

    def restore(self, variables: Variables) -> str:
        return f'unset {self.names(variables)}; eval "$_paddock_saved"'


SETTERS: dict[str, Setter] = {
    "python": Helper("__import__('paddock_environment')"),
    "javascript": Helper("paddockEnvironment"),
    "typescript": Helper("paddockEnvironment"),
    "bash": Bash(),
}
