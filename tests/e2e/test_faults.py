"""Runs the fault suite in tests/faults, and shows that its checker can fail."""

import pytest

from faults import run
from faults.catalogue import DECK
from faults.checker import Checker
from faults.ledger import Breach, Ledger


# Every wait inside it has a limit, and its length is the caller's choice.
@pytest.mark.timeout(0)
def test_what_was_acknowledged_survives_faults(fleet, pytestconfig):
    count = pytestconfig.getoption("--faults") or DECK
    ledger, episodes = run.run(fleet, count, pytestconfig.getoption("--seed"))
    print(run.report(ledger, episodes))
    assert not ledger.violations, "\n".join(
        map(str, ledger.violations + run.evidence(fleet, ledger))
    )
    done = {request.kind for request in ledger.requests if request.is_acknowledged}
    assert done >= {"create", "exec", "write", "pause", "resume", "kill"}


def test_the_checker_catches_planted_faults(fleet):
    fleet.start_small(standby=True)
    key, ledger = run.prepare(fleet), Ledger()
    checker = Checker(fleet, key, ledger, patience_s=0)
    client = checker.client
    account = client.create("first", "eu")
    assert all(step(account) for step in (client.execute, client.execute, client.write))

    def breaches(*checks):
        for check in checks:
            check()
        found = {violation.breach for violation in ledger.violations}
        ledger.violations.clear()
        return found

    live, history = checker.check_live_sandboxes, checker.check_history
    others = (checker.check_at_rest, checker.check_copies, checker.check_quota)
    assert breaches(live, history, checker.check_audit_trail, *others) == set()

    for harm, repair, breach in [
        ("mv *.data $(ls *.data)~", "mv *.data~ $(basename *.data~ '~')", Breach.LOST),
        ("cp marks once; cat once >> marks", "mv once marks", Breach.DUPLICATE),
    ]:
        done = client.run("check", account, f"cd; {harm}")
        assert (done, breaches(live)) == (b"", {breach})
        client.run("check", account, f"cd; {repair}")
        assert breaches(live) == set()

    assert client.run("check", account, "sudo ln -s /bin/true /usr/local/bin/seq") == b""
    assert breaches(lambda: client.execute(account)) == {Breach.GARBLED}

    fleet.sql("UPDATE sandboxes SET memory_mib = memory_mib + 1")
    assert breaches(*others) == {Breach.DRIFT}
    fleet.sql("UPDATE sandboxes SET memory_mib = memory_mib - 1")

    with fleet.schedulers[0].frozen():
        fleet.sql("UPDATE operations SET state = 'sent' WHERE kind = 'resume'")
        assert breaches(checker.check_at_rest) == {Breach.STUCK}
        fleet.sql("UPDATE operations SET state = 'done'")

    twin = fleet.create(metadata={"label": "first"})["sandboxID"]
    assert breaches(history) == {Breach.DUPLICATE}
    fleet.api.delete(f"/sandboxes/{twin}").raise_for_status()
    fleet.sql("DELETE FROM ended_sandboxes WHERE id = %s", twin)

    # A failover to a standby that commits did not wait for.
    database = fleet.database
    database.primary.await_standby(False)
    database.standby.kill()
    assert client.create("second", "eu")
    database.primary.kill()
    database.standby.start()
    database.promote()
    run.await_recovery(fleet)
    assert breaches(history) == {Breach.LOST}

    client.kill(account)
    checker.glance()
    checker.check_nothing_is_left()
    left = {violation.detail.split()[0] for violation in ledger.violations}
    assert left >= {"instance", "mount", "process", "cgroup", "network"}
    assert breaches(checker.check_copies) == {Breach.LEAK}
