"""The workload's operations. Each enters its answer in the ledger, and checks it against that."""

import hashlib
import random
from collections import Counter
from typing import Any

import httpx

from harness.envd import frame, messages, output, shell

from .ledger import Account, Breach, Ledger

# Slow enough that faults land in the middle of it.
CHATTER = "for round in 1 2 3; do seq 5000; sleep 0.1; done"
CHATTER_OUTPUT = "".join(f"{number}\n" for number in range(1, 5001)).encode() * 3


class Client:
    """Sends each request to one of `apis` at random. Returns whether it was acknowledged."""

    def __init__(self, apis: list[httpx.Client], ledger: Ledger, dice: random.Random) -> None:
        self.apis = apis
        self.ledger = ledger
        self.dice = dice

    def _send(self, kind: str, method: str, path: str, **options: Any) -> httpx.Response | None:
        try:
            return self.dice.choice(self.apis).request(method, path, **options)
        except httpx.ReadTimeout:
            self.ledger.charge(Breach.STUCK, f"{method} {path} was never answered")
        except httpx.TransportError:
            self.ledger.refusals[kind, "no connection"] += 1
        return None

    def _settle(self, kind: str, reply: httpx.Response | None, is_whole: bool = True) -> bool:
        is_acknowledged = reply is not None and reply.is_success and is_whole
        self.ledger.note(
            kind, is_acknowledged, reply.headers.get("X-Request-Id") if reply else None
        )
        if reply is not None and not is_acknowledged:
            self.ledger.refusals[kind, str(reply.status_code) if is_whole else "cut off"] += 1
        return is_acknowledged

    def _control(
        self, kind: str, method: str, account: Account, suffix: str = "", **options: Any
    ) -> httpx.Response | None:
        reply = self._send(kind, method, f"/sandboxes/{account.id}{suffix}", **options)
        # The checker asks why.
        account.is_gone |= reply is not None and reply.status_code == 404
        return reply

    @staticmethod
    def _address(account: Account) -> dict[str, str]:
        return {"E2b-Sandbox-Id": account.id, "X-Access-Token": account.token}

    def run(self, kind: str, account: Account, script: str) -> bytes | None:
        """Returns the output of a script that was seen to succeed."""
        headers = self._address(account) | {"Content-Type": "application/connect+json"}
        reply = self._send(
            kind, "POST", "/process.Process/Start", content=frame(shell(script)), headers=headers
        )
        events = list(messages([reply.content])) if reply and reply.is_success else []
        ends = [event["end"] for event in events if "end" in event]
        has_succeeded = any(end.get("exited") and not end.get("exitCode") for end in ends)
        is_whole = has_succeeded or not events
        return output(events) if self._settle(kind, reply, is_whole) else None

    def create(self, label: str, region: str) -> Account | None:
        """After a failure, call it again with the same label."""
        body = {"type": "small", "region": region, "timeout": 86400, "metadata": {"label": label}}
        reply = self._send(
            "create", "POST", "/v2/sandboxes", json=body, headers={"Idempotency-Key": label}
        )
        if not self._settle("create", reply):
            return None
        assert reply
        account = Account(label, reply.json()["sandboxID"], reply.json()["envdAccessToken"])
        self.ledger.accounts.append(account)
        return account

    def execute(self, account: Account) -> bool:
        if not account.witness:
            pid = self.run("exec", account, "sleep infinity >/dev/null 2>&1 & echo $!")
            account.witness = pid.decode().strip() if pid else None
            return pid is not None
        mark = f"{self.dice.getrandbits(64):x}"
        printed = self.run("exec", account, f"echo {mark} >> ~/marks && {CHATTER}")
        if printed is None:
            return False
        account.commands.add(mark)
        if printed != CHATTER_OUTPUT:
            self.ledger.charge(Breach.GARBLED, f"{account.id}: command {mark}")
        return True

    def write(self, account: Account) -> bool:
        name = f"{self.dice.getrandbits(64):x}.data"
        content = self.dice.randbytes(self.dice.choice([1, 1000, 300_000]))
        headers = self._address(account) | {"Content-Type": "application/octet-stream"}
        reply = self._send(
            "write", "POST", "/files", params={"path": name}, content=content, headers=headers
        )
        if not self._settle("write", reply):
            return False
        account.files[name] = hashlib.sha256(content).hexdigest()
        return True

    def pause(self, account: Account) -> bool:
        is_done = self._settle("pause", self._control("pause", "POST", account, "/pause"))
        account.state = "paused" if is_done else None
        return is_done

    def resume(self, account: Account) -> bool:
        reply = self._control("resume", "POST", account, "/connect", json={"timeout": 86400})
        account.state = "running" if self._settle("resume", reply) else None
        return account.state is not None

    def kill(self, account: Account) -> bool:
        account.kill_was_sent = True
        if not self._settle("kill", self._control("kill", "DELETE", account)):
            return False
        account.is_gone = True
        listed = self._send("check", "GET", f"/sandboxes/{account.id}")
        file = self._send("check", "GET", "/files?path=/etc/passwd", headers=self._address(account))
        if any(reply and reply.is_success for reply in (listed, file)):
            self.ledger.charge(Breach.LOST, f"{account.id} was within reach after its kill")
        return True

    def check_state(self, account: Account) -> bool:
        reply = self._control("check", "GET", account)
        if not reply or not reply.is_success:
            return False
        state = reply.json()["state"]
        if account.state not in (state, None):
            self.ledger.charge(Breach.LOST, f"{account.id} is {state}, not {account.state}")
            account.state = None
        return True

    def check_contents(self, account: Account) -> bool:
        """For one that runs."""
        script = f"""cd; cat marks; echo ---; sha256sum *.data
            echo ---; kill -0 {account.witness or "$$"} && echo alive; true"""
        printed = self.run("check", account, script)
        if printed is None:
            return False
        marks, sums, witness = printed.decode(errors="replace").split("---\n")
        runs = Counter(marks.split())
        found = {name: digest for digest, name in map(str.split, sums.splitlines())}

        for mark in account.commands - set(runs):
            self.ledger.charge(Breach.LOST, f"{account.id}: command {mark} left no mark")
        for mark in (mark for mark, count in runs.items() if count > 1):
            self.ledger.charge(Breach.DUPLICATE, f"{account.id}: command {mark} ran twice")
        for name, _ in account.files.items() - found.items():
            self.ledger.charge(Breach.LOST, f"{account.id}: {name} is not as it was written")
        if not witness:
            self.ledger.charge(Breach.LOST, f"{account.id}: process {account.witness} has gone")
        return True
