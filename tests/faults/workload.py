"""A steady mix of create, exec, write, pause, resume and kill."""

import itertools
import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import Fleet

from .client import Client
from .ledger import Account, Ledger

WORKERS = 6
SANDBOXES_EACH = 2
THINK_S = 0.4  # on average


def client_of(fleet: Fleet, key: str, ledger: Ledger, seed: str) -> Client:
    return Client([fleet.client(key, api.url) for api in fleet.apis], ledger, random.Random(seed))


class Worker:
    """Has sandboxes of its own, so the requests to each come one at a time."""

    def __init__(self, name: str, client: Client, regions: list[str]) -> None:
        self.client = client
        self.regions = regions
        self.labels = (f"{name}-{number}" for number in itertools.count())
        self.unanswered: tuple[str, str] | None = None  # a create, to be repeated
        self.accounts: list[Account] = []

    def create(self) -> None:
        wish = self.unanswered or (next(self.labels), self.client.dice.choice(self.regions))
        account = self.client.create(*wish)
        self.unanswered = None if account else wish
        self.accounts += [account] if account else []

    def retire(self, account: Account) -> bool:
        """Not before all that it was given has been seen in it."""
        return self.client.check_contents(account) and self.client.kill(account)

    def use(self, account: Account) -> None:
        client = self.client
        if account.kill_was_sent:
            client.kill(account)
        elif not client.check_state(account):
            return
        elif account.state != "running":
            client.resume(account)
        else:
            mix = {client.execute: 5, client.write: 4, client.pause: 2, self.retire: 1}
            client.dice.choices(list(mix), list(mix.values()))[0](account)

    def run(self, done: threading.Event) -> None:
        dice = self.client.dice
        while not done.wait(dice.uniform(0, 2 * THINK_S)):
            self.accounts = [account for account in self.accounts if not account.is_gone]
            place = dice.randrange(SANDBOXES_EACH)
            if place < len(self.accounts):
                self.use(self.accounts[place])
            else:
                self.create()
        # Only an answer says whether that sandbox exists.
        if self.unanswered:
            self.create()


@contextmanager
def running(fleet: Fleet, key: str, ledger: Ledger, seed: int) -> Iterator[None]:
    regions = [node.region for node in fleet.nodes]
    workers = [
        Worker(f"w{number}", client_of(fleet, key, ledger, f"{seed}/{number}"), regions)
        for number in range(WORKERS)
    ]
    done = threading.Event()
    with ThreadPoolExecutor(WORKERS) as pool:
        futures = [pool.submit(worker.run, done) for worker in workers]
        try:
            yield
        finally:
            done.set()
        for future in futures:
            future.result()
