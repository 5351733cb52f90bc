"""A context: a kernel that keeps its variables, and runs one cell at a time.

Only a cell starts a kernel, so that the routes which need no token start no process.
"""

import os
import select
import signal
import socket
import threading
import time
import uuid
from typing import Protocol

import events
from environment import SETTERS, Variables
from jupyter_client.kernelspec import KernelSpec
from kernel import Kernel
from refusal import RefusalError

TICK_S = 0.1
KEEPALIVE_S = 5
INTERRUPT_INTERVAL_S = 2  # a kernel ignores an interrupt that comes just before the cell begins
MAX_INTERRUPTS = 8


class Caller(Protocol):
    connection: socket.socket

    def send_event(self, event: events.Event) -> None: ...


class Watch:
    """Keeps a waiting caller's connection alive, and notices when it leaves."""

    def __init__(self, caller: Caller) -> None:
        self.send = caller.send_event
        self.hang_up = select.poll()
        self.hang_up.register(caller.connection, select.POLLIN)
        self.next_keepalive = time.monotonic() + KEEPALIVE_S

    def has_left(self) -> bool:
        if time.monotonic() >= self.next_keepalive:
            self.next_keepalive = time.monotonic() + KEEPALIVE_S
            self.send({"type": "keepalive"})
        return bool(self.hang_up.poll(0))


class KernelDiedError(Exception):
    pass


class Context:
    def __init__(self, language: str, spec: KernelSpec, cwd: str) -> None:
        self.id = str(uuid.uuid4())
        self.language = language
        self.spec = spec
        self.cwd = cwd
        self.setter = SETTERS.get(language)
        self.turn = threading.Lock()  # guards all below
        self.kernel: Kernel | None = None
        self.sandbox_env: Variables = {}  # as the kernel last got it
        self.is_removed = False

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    def start_kernel(self) -> Kernel:
        if self.is_removed:
            raise KernelDiedError("the context was removed")
        self.sandbox_env = dict(os.environ)
        try:
            self.kernel = Kernel(self.spec.argv, self.cwd, {**os.environ, **self.spec.env})
        except OSError as error:
            raise KernelDiedError(f"the {self.language} kernel cannot start: {error}") from error
        if not self.kernel.await_start():
            end = self.kernel.describe_end()
            raise KernelDiedError(f"the {self.language} kernel {end} as it started")
        return self.kernel

    def drop_kernel(self) -> None:
        if self.kernel:
            self.kernel.close()
        self.kernel = None

    def restart(self) -> None:
        """Ends the cell that is running, too. The next one starts a new kernel."""
        while not self.turn.acquire(timeout=TICK_S):
            if kernel := self.kernel:
                kernel.signal(signal.SIGKILL)
        self.drop_kernel()
        self.turn.release()

    def check_variables(self, variables: Variables) -> None:
        if variables and not self.setter:
            raise RefusalError(f"env_vars is not supported for {self.language}")

    def run(self, kernel: Kernel, code: str, watch: Watch | None = None) -> None:
        """Unwatched code is ours, and leaves no trace. A cell is interrupted by a hang-up."""
        options = {"silent": not watch, "store_history": bool(watch), "user_expressions": {}}
        request = kernel.send(
            "execute_request",
            {"code": code, "allow_stdin": False, "stop_on_error": False, **options},
        )
        interrupts, next_interrupt = 0, 0.0
        while True:
            if watch and watch.has_left() and time.monotonic() >= next_interrupt:
                kernel.signal(signal.SIGINT if interrupts < MAX_INTERRUPTS else signal.SIGKILL)
                interrupts, next_interrupt = interrupts + 1, time.monotonic() + INTERRUPT_INTERVAL_S

            message = kernel.receive(TICK_S)
            if not message and not kernel.is_alive():
                raise KernelDiedError(f"the kernel {kernel.describe_end()}: its variables are lost")
            if not message or message["parent_header"].get("msg_id") != request:
                continue
            if message["content"].get("execution_state") == "idle":
                return
            if watch and (event := events.translate(message["msg_type"], message["content"])):
                watch.send(event)

    def living_kernel(self, watch: Watch) -> Kernel:
        if self.kernel and not self.kernel.is_alive():
            note = (
                f"The kernel {self.kernel.describe_end()}. This is a new one, without variables.\n"
            )
            watch.send(events.output("stderr", note))
            self.drop_kernel()
        return self.kernel or self.start_kernel()

    def run_cell(self, code: str, variables: Variables, env: Variables, watch: Watch) -> None:
        kernel = self.living_kernel(watch)
        # A sandbox made from a snapshot inherits the kernel, but has variables of its own.
        news = dict(env.items() - self.sandbox_env.items())
        if self.setter and news:
            self.run(kernel, self.setter.assign(news))
            self.sandbox_env |= news

        if not self.setter or not variables:
            self.run(kernel, code, watch)
            return
        self.run(kernel, f"{self.setter.save(variables)}; {self.setter.assign(variables)}")
        self.run(kernel, code, watch)
        self.run(kernel, self.setter.restore(variables))

    def execute(self, code: str, variables: Variables, env: Variables, caller: Caller) -> None:
        watch = Watch(caller)
        while not self.turn.acquire(timeout=TICK_S):
            if watch.has_left():
                return
        try:
            if not watch.has_left():
                self.run_cell(code, variables, env, watch)
        except KernelDiedError as death:
            watch.send(events.error("KernelDied", str(death)))
            if not watch.has_left():  # or else the next caller is told
                self.drop_kernel()
        finally:
            self.turn.release()
