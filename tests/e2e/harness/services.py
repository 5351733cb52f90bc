"""Processes that a test starts on a host, and may kill, freeze and start again."""

import os
import pwd
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .internet import Host
from .waiting import PATIENCE_S, wait_until

UNPRIVILEGED = pwd.getpwnam("nobody")


class Service:
    """Made stopped. Change `program`, `arguments` or `env` before start(), as an upgrade would."""

    stop_signal = signal.SIGTERM

    def __init__(
        self,
        name: str,
        host: Host,
        program: Path,
        arguments: list[str],
        env: dict[str, str],
        log: Path,
    ) -> None:
        self.name = name
        self.host = host
        self.program = program
        self.arguments = arguments
        self.env = env
        self.log = log
        self.as_root = False
        self.prefix: list[str] = []
        self.is_up: Callable[[], object] = lambda: True
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def pid(self) -> int:
        assert self.process
        assert self.is_running, f"{self.name} is not running"
        return self.process.pid

    def spawn(self, *arguments: str) -> subprocess.Popen[bytes]:
        """Runs the program on its host, as its user and into its log."""
        # That user may be unable to enter the checkout, so our programs go by descriptor.
        by_path = self.as_root or self.program.is_relative_to("/usr")
        with self.program.open("rb") as program, self.log.open("ab") as log, self.host.entered():
            path = str(self.program) if by_path else f"/proc/self/fd/{program.fileno()}"
            return subprocess.Popen(
                [*self.prefix, path, *arguments],
                pass_fds=[] if by_path else [program.fileno()],
                env=self.env,
                cwd="/",
                user=0 if self.as_root else UNPRIVILEGED.pw_uid,
                group=0 if self.as_root else UNPRIVILEGED.pw_gid,
                extra_groups=[],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self, wait: bool = True) -> None:
        assert not self.is_running, f"{self.name} is running already"
        self.process = self.spawn(*self.arguments)
        if wait:
            self.await_up()

    def await_up(self) -> None:
        wait_until(lambda: not self.is_running or self.is_up(), f"{self.name} to start", PATIENCE_S)
        assert self.is_running, f"{self.name} has exited:\n{self.log.read_text()[-2000:]}"

    def send_signal(self, how: signal.Signals) -> None:
        os.kill(self.pid, how)

    def stop(self, how: signal.Signals | None = None) -> int:
        """Asks it to end, and returns its exit status."""
        assert self.process
        self.thaw()
        self.send_signal(how or self.stop_signal)
        return self.process.wait(PATIENCE_S)

    def kill(self) -> None:
        assert self.process
        self.send_signal(signal.SIGKILL)
        self.process.wait(PATIENCE_S)

    def ensure_ended(self) -> None:
        if self.is_running:
            self.kill()

    def restart(self) -> None:
        assert self.stop() == 0, f"{self.name} ended uncleanly"
        self.start()

    def freeze(self) -> None:
        self.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        with suppress(ProcessLookupError):
            if self.is_running:
                self.send_signal(signal.SIGCONT)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.freeze()
        try:
            yield
        finally:
            self.thaw()
