"""Runs the commands of docs/fleet-guide.md, each on the host and as the user that it names."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack, suppress

from harness import REPO, processes, wait_until
from harness.namespaces import RESOLVER
from harness.services import UNPRIVILEGED

BLOCK = re.compile(r"```sh\n# ([^,\n]+)(?:, as (\w+))?\n(.*?)```", re.DOTALL)
HOSTS = ["control-eu", "control-us", "node-eu", "node-us", "workstation"]


def end_group(leader):
    def members():
        alive = filter(processes.is_alive, processes.all_pids())
        return [pid for pid in alive if processes.status(pid).get("NSpgid") == [str(leader)]]

    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGTERM)
    wait_until(lambda: not members(), "the services to end")


def test_the_guide_leads_to_two_working_regions(fleet):
    guide = (REPO / "docs/fleet-guide.md").read_text()
    blocks = BLOCK.findall(guide)
    assert len(blocks) == guide.count("```sh")

    # What it asks for beforehand. The hosts share one /etc/paddock, in place of the copying.
    fleet.start_database()
    hosts = {name: fleet.host(name) for name in HOSTS}
    for region in ("eu", "us"):
        fleet.internet.dns.records[f"*.{region}.fleet.test"] = hosts[f"control-{region}"].address
    for host in hosts.values():
        host.serve_dns(RESOLVER).records = fleet.internet.dns.records
    binaries, etc = shutil.copytree(fleet.bin, fleet.home / "bin"), fleet.home / "etc"
    etc.mkdir()
    os.chown(etc, UNPRIVILEGED.pw_uid, UNPRIVILEGED.pw_gid)
    (etc / "database").write_text(f"{fleet.database.url}\n")
    env = fleet.base_env | {"PATH": f"{binaries}:{os.environ['PATH']}"}
    env["PADDOCK_RUNTIME"] = fleet.runtime

    def run(name, user, script):
        script = script.replace("/etc/paddock", str(etc)).replace("example.com", "fleet.test")
        script = script.replace("/var/lib/paddock/node", str(fleet.home / name))
        account = {"user": UNPRIVILEGED.pw_uid, "group": UNPRIVILEGED.pw_gid, "extra_groups": []}
        with hosts[name].entered(), (fleet.home / f"{name}.log").open("a") as log:
            shell = subprocess.Popen(
                ["bash", "-ec", script],
                env=env | {"REGION": name.partition("-")[2]},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
                **(account if user == "paddock" else {}),
            )
        return shell.pid, shell.wait()

    with ExitStack() as cleanup:
        for name in ("node-eu", "node-us"):
            cleanup.callback(run, name, "root", "paddock-node purge --dir /var/lib/paddock/node")
        for names, user, script in blocks:
            for name in names.split(" and "):
                group, status = run(name, user, script)
                cleanup.callback(end_group, group)
                assert status == 0, script

    said = (fleet.home / "workstation.log").read_text()
    for region in ("eu", "us"):
        assert f"hello from {region}\n" in said
        assert re.search(rf"node-{region} +{region} +active +ready", said)
    ended = fleet.sql(
        "SELECT e.region, n.name FROM ended_sandboxes e JOIN nodes n ON n.id = node_id"
    )
    assert {(row["region"], row["name"]) for row in ended} == {("eu", "node-eu"), ("us", "node-us")}


def test_bootstrap_is_safe_to_repeat_and_keeps_to_one_secret(fleet):
    fleet.start()
    folder, before = fleet.home / "secrets", (fleet.key, fleet.secret)
    assert {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()} == {
        "secret": 0o600,
        "api-key": 0o600,
    }
    fleet.bootstrap()
    assert (fleet.key, fleet.secret) == before
    assert len(fleet.sql("SELECT id FROM api_keys")) == 1

    for flags, words in [
        (["--secrets-dir", fleet.home / "empty"], "not the one this database was set up with"),
        (["--secrets-dir", fleet.home / "empty", "--region", "EU"], "--region must be"),
        ([], "--secrets-dir is required"),
    ]:
        command = [fleet.bin / "paddock-api", "bootstrap", "--database-url", fleet.database.url]
        done = subprocess.run(
            [*command, *flags], env=fleet.base_env, capture_output=True, text=True
        )
        assert (done.returncode != 0, words in done.stderr) == (True, True), done.stderr
    assert not list(fleet.home.glob("empty/*"))
