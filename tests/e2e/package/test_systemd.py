"""The units, under a real systemd."""

import re
import shutil
from contextlib import suppress

import httpx
import pytest
from common import VARIABLE, commands_under, settings_for, unknown_settings, witness_every_runtime

from harness import processes, wait_until
from harness.installed import PACKAGE, PREFIX
from harness.machine import Machine
from harness.namespaces import RESOLVER

# The most exposure that `systemd-analyze security` may find, of 100.
UNITS = {
    "paddock-api": 16,
    "paddock-scheduler": 14,
    "paddock-prepare": 70,
    "paddock-node": 81,
    "paddock": 81,
}
UNIT_FOLDER = PREFIX / "lib/systemd/system"


@pytest.fixture
def boot(fleet, cleanup):
    """Makes a machine on a host of its own."""

    def boot(name):
        host = fleet.host(name)
        dns = host.serve_dns(RESOLVER)
        dns.records = fleet.internet.dns.records
        with host.entered():
            machine = Machine(fleet.home / name, cleanup)
        return machine, host, dns

    return boot


def test_systemd_finds_no_fault_and_little_exposure(boot):
    assert {path.stem for path in UNIT_FOLDER.iterdir()} == set(UNITS)
    machine, *_ = boot("machine")
    for unit, threshold in UNITS.items():
        path = f"/usr/lib/systemd/system/{unit}.service"
        assert machine.run(f"systemd-analyze verify --man=no {path} 2>&1") == ""
        machine.run(f"systemd-analyze security --offline=true --threshold={threshold} {path}")

    misspelt = "sed s/KillMode/KilMode/ /usr/lib/systemd/system/paddock.service >/tmp/bad.service"
    verify = "systemd-analyze verify --man=no /tmp/bad.service 2>&1"
    assert "KilMode" in machine.attempt(f"{misspelt}; {verify}").stdout


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_uses_only_settings_that_exist(unit):
    text = (UNIT_FOLDER / f"{unit}.service").read_text()
    [command] = re.findall(r"^ExecStart=(.*)", text, re.MULTILINE)
    assert unknown_settings(command.split(), VARIABLE.findall(text)) == set()
    wrong = {"--colour", "PADDOCK_COLOUR"}
    assert unknown_settings([*command.split(), "--colour=red"], ["PADDOCK_COLOUR"]) == wrong


@pytest.mark.timeout(400)
def test_a_fleet_runs_under_the_units_and_sandboxes_outlive_the_nodes(fleet, boot, use_cluster):
    fleet.start_database()
    (control, control_host, _), (node, _, dns) = boot("control"), boot("node")
    fleet.internet.dns.records["*.eu.fleet.test"] = control_host.address

    certificate, key = fleet.authority.issue("api", "*.eu.fleet.test")
    shutil.copy(certificate, control.root / "etc/paddock/cert.pem")
    shutil.copy(key, control.root / "etc/paddock/key.pem")
    for machine in (control, node):
        shutil.copy(fleet.authority.certificate, machine.root / "etc/paddock/ca.pem")
    database = fleet.database.url.replace(str(fleet.authority.certificate), "/etc/paddock/ca.pem")
    (control.root / "etc/paddock/database").write_text(database)
    (control.root / "etc/default/paddock-api").write_text("PADDOCK_LISTEN=0.0.0.0:7070\n")
    control.run("chown paddock /etc/paddock/*")
    control.run(commands_under("docs/deployment.md", "A control host"))

    url = f"http://{control_host.address}:7070"
    api_key = (control.root / "etc/paddock/api-key").read_text().strip()
    api = fleet.client(api_key, url)

    def answers(path):
        with suppress(httpx.TransportError):
            return api.get(path).status_code == 200

    wait_until(lambda: answers("/healthz"), "the API")
    (node.root / "etc/paddock/token").write_text(api.post("/nodes/tokens").json()["token"])
    (node.root / "etc/default/paddock").write_text("PADDOCK_EXTRA_RUNTIMES=container\n")
    node.run(commands_under("docs/deployment.md", "A node"))
    wait_until(lambda: answers("/readyz"), "the node", 120)
    use_cluster(settings_for(url, api_key))
    witnesses = witness_every_runtime(dns)

    node.run("systemctl stop paddock-node")
    assert node.show("paddock-node", "ControlGroup") == "", "something is left in the unit"
    for witness in witnesses:
        witness.await_progress()
    node.run("systemctl start paddock-node")
    for witness in witnesses:
        witness.check()

    node.run("systemctl kill --signal KILL paddock-node")
    wait_until(lambda: node.show("paddock-node", "NRestarts") == "1", "a restart")
    for witness in witnesses:
        witness.check()
        witness.sandbox.pause()
        witness.sandbox.connect()
        witness.check()
        assert witness.sandbox.kill()

    # The scheduler shares a user with the API, but cannot read its secrets.
    inside = "nsenter --mount --target $(systemctl show --value -p MainPID paddock-scheduler)"
    for name, is_readable in {"database": True, "secret": False, "api-key": False}.items():
        done = control.attempt(f"{inside} runuser -u paddock cat /etc/paddock/{name}")
        assert (done.returncode == 0) == is_readable, done.stderr


def test_an_upgrade_keeps_sandboxes_and_removal_keeps_data(boot):
    machine, *_ = boot("machine")
    shutil.copy(PACKAGE, machine.root / "root")
    machine.run("systemctl enable --now paddock")
    sandbox = machine.run("paddock create").strip()
    machine.run(f"paddock exec {sandbox} 'sleep 600 &>/dev/null & echo $! >pid'")

    before = machine.show("paddock", "MainPID")
    machine.run("dpkg --install /root/paddock.deb")
    assert machine.show("paddock", "MainPID") not in (before, "0")
    machine.run(f"paddock exec {sandbox} 'kill -0 $(<pid)'")

    machine.run("paddock down")
    wait_until(lambda: machine.show("paddock", "ActiveState") == "inactive", "the unit to end")
    machine.run("systemctl start paddock; dpkg --purge paddock")
    assert machine.show("paddock", "ActiveState") == "inactive"
    left = {processes.read(pid, "comm").strip() for pid in machine.cgroups.pids()}
    assert not left & {"paddock", "paddock-api", "paddock-node", "postgres"}
    assert machine.run("find /usr /etc -name '*paddock*'") == ""
    assert (machine.root / "var/lib/paddock/secrets/secret").exists()
