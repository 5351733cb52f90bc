"""One of each thing that a cluster keeps for its users, and the proof that each still works."""

import secrets
from pathlib import Path
from typing import Any

from .cluster import Cluster
from .fleet import Fleet

# With the shell's builtins alone, so that a slim image will do.
DOCKERFILE = 'FROM base\nENV OF_TEMPLATE="set in a build"\nRUN echo built >/workspace/built\n'
READ = 'echo "$OF_TEMPLATE/$PRIVATE/$(</workspace/built)/$(</workspace/note)"'
METADATA = {"owner": 'Zoë\'s "lane"'}


def succeed(cluster: Cluster | Fleet, *arguments: str) -> str:
    """Returns what `paddock` printed, less the last line feed."""
    done = cluster.cli(*arguments)
    assert done.returncode == 0, done.stderr
    return str(done.stdout.removesuffix("\n"))


def acquire(cluster: Cluster | Fleet, folder: Path, *saving: str) -> dict[str, Any]:
    """Returns what `check` needs, fit for JSON. `saving` are flags for the snapshot and pause."""

    def paddock(*arguments: str) -> str:
        return succeed(cluster, *arguments)

    (folder / "Dockerfile").write_text(DOCKERFILE)
    paddock("template", "build", "--type=small", "tools", str(folder))
    private = f"private-{secrets.token_hex(8)}"
    made = cluster.create(
        templateID="tools", name="kept", envVars={"PRIVATE": private}, metadata=METADATA
    )
    paddock("exec", "kept", "echo first >/workspace/note")
    snapshot = paddock("snapshot", "create", "kept", "--name", "before", *saving)
    paddock("exec", "kept", "echo second >/workspace/note")
    paddock("pause", "kept", *saving)

    ended = cluster.create(type="small")["sandboxID"]
    paddock("kill", ended)
    keys = {
        name: paddock("key", "create", "--name", name, "--preset", "read-only")
        for name in ("reader", "gone")
    }
    paddock("key", "revoke", "gone")
    return {
        "paused": made["sandboxID"],
        "ended": ended,
        "snapshot": snapshot,
        "private": private,
        "keys": keys | {"first": cluster.key},
    }


def check(cluster: Cluster | Fleet, things: dict[str, Any]) -> None:
    """Resumes the paused sandbox, and leaves it running."""

    def paddock(*arguments: str) -> str:
        return succeed(cluster, *arguments)

    def status(method: str, key: str) -> int:
        headers = {"X-API-Key": things["keys"][key]}
        return cluster.api.request(method, "/sandboxes/kept", headers=headers).status_code

    assert [status("GET", key) for key in ("first", "reader", "gone")] == [200, 200, 401]
    assert status("DELETE", "reader") == 403

    paused = cluster.api.get("/sandboxes/kept").json()
    assert (paused["sandboxID"], paused["state"]) == (things["paused"], "paused")
    assert METADATA.items() <= paused["metadata"].items()
    assert '"sandbox.pause"' in cluster.api.get("/sandboxes/kept/audit").text
    history = cluster.api.get("/v2/sandboxes", params={"state": "ended"}).json()
    assert {each["sandboxID"]: each["endReason"] for each in history}[things["ended"]] == "killed"

    # The variables are encrypted in the database, and nowhere else.
    paddock("resume", "kept")
    assert paddock("exec", "kept", READ) == f"set in a build/{things['private']}/built/second"
    copy = paddock("create", things["snapshot"])
    assert paddock("exec", copy, READ) == f"set in a build/{things['private']}/built/first"
    fresh = paddock("create", "tools")
    assert (
        paddock("exec", fresh, 'echo "$OF_TEMPLATE/$(</workspace/built)"') == "set in a build/built"
    )
    paddock("kill", copy, fresh)
