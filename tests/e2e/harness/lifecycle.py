"""Ways to see what became of a sandbox, and of a process in it."""

from datetime import datetime
from typing import Any

from e2b import Sandbox

from .cluster import Cluster
from .waiting import wait_until

# Counts the lines sent to its FIFO, in memory only, and answers with its pid and the count.
COUNTER = """
mkfifo ~/ask ~/answer
while read <~/ask; do echo $$ $((++count)) >~/answer; done
"""


class Counter:
    """A process whose state shows whether a sandbox's memory was kept."""

    def __init__(self, sandbox: Sandbox) -> None:
        command = sandbox.commands.run(COUNTER, background=True, timeout=0)
        command.disconnect()
        self.pid = command.pid

    def next(self, sandbox: Sandbox) -> int:
        script = "until [ -p ~/answer ]; do :; done; echo >~/ask; read line <~/answer; echo $line"
        pid, count = sandbox.commands.run(script).stdout.split()
        assert int(pid) == self.pid
        return int(count)

    def is_in(self, sandbox: Sandbox) -> bool:
        return any("mkfifo" in " ".join(process.args) for process in sandbox.commands.list())


def detail(cluster: Cluster, sandbox_id: str) -> Any:
    response = cluster.api.get(f"/sandboxes/{sandbox_id}")
    assert response.status_code == 200, response.text
    return response.json()


def await_pause(cluster: Cluster, sandbox_id: str) -> Any:
    def find() -> Any:
        found = detail(cluster, sandbox_id)
        return found if found["state"] == "paused" else None

    return wait_until(find, "the sandbox to be paused", 60)


def await_end(cluster: Cluster, sandbox_id: str) -> Any:
    def find() -> Any:
        ended = cluster.api.get("/v2/sandboxes", params={"state": "ended"}).json()
        return next((each for each in ended if each["sandboxID"] == sandbox_id), None)

    return wait_until(find, "the sandbox to end", 60)


def await_log(cluster: Cluster, sandbox_id: str, logger: str) -> str:
    """Returns the first message of that kind in the sandbox's log."""

    def find() -> str | None:
        lines = cluster.api.get(f"/v2/sandboxes/{sandbox_id}/logs").json()["logs"]
        return next((line["message"] for line in lines if line["fields"]["logger"] == logger), None)

    return wait_until(find, f"a line from {logger}", 60)


def retime(cluster: Cluster, sandbox_id: str, **timers: Any) -> Any:
    response = cluster.api.patch(f"/sandboxes/{sandbox_id}/lifecycle", json=timers)
    assert response.status_code == 200, response.text
    return response.json()


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
