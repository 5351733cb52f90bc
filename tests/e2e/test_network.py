"""A sandbox reaches the internet and DNS, and neither host, private ranges nor neighbours."""

import ipaddress
import json
import shlex
import socket

import pytest
from e2b import Sandbox

from harness.echo import Echo
from harness.namespaces import run

PRIVATE = "10.77.0.0/24"
GATEWAY, RESOLVER = "169.254.0.1", "169.254.0.53"

PROBE = """
import json, socket, sys

def probe(address, port):
    try:
        socket.create_connection((address, port), timeout=20).close()
    except OSError as error:
        return type(error).__name__
    return "open"

print(json.dumps([probe(*target) for target in json.loads(sys.argv[1])]))
"""


class Peer(Echo):
    """Tells a client its address, or sends back what it posted."""

    def do_GET(self):
        self.answer(self.client_address[0].encode())


def probe(sandbox, *targets):
    command = shlex.join(["python3", "-c", PROBE, json.dumps(targets)])
    return json.loads(sandbox.commands.run(command, timeout=150).stdout)


def refused(count):
    return ["ConnectionRefusedError"] * count


def web_host(internet, name, **options):
    host = internet.host(name, **options)
    host.serve_http(Peer)
    return host


@pytest.mark.sanitize
def test_a_sandbox_reaches_a_name_through_nat_and_a_loopback_resolver(sandbox, runtime, internet):
    web_host(internet, "web.test")
    assert sandbox.commands.run("curl -sS web.test").stdout == internet.gateway

    over_tcp = sandbox.commands.run("getent ahostsv4 web.test", envs={"RES_OPTIONS": "use-vc"})
    assert over_tcp.stdout.split()[0] == internet.dns.records["web.test"]


def test_bulk_data_crosses_a_narrow_link_both_ways(sandbox, runtime, internet):
    web_host(internet, "web.test")
    run("ip", "route", "add", internet.dns.records["web.test"], "dev", "internet", "mtu", "1280")
    try:
        sandbox.commands.run(
            "head -c 4M /dev/urandom >sent && curl -sS --data-binary @sent web.test | cmp - sent"
        )
    finally:
        run("ip", "route", "delete", internet.dns.records["web.test"])


def test_the_host_the_control_plane_and_private_hosts_are_closed(
    sandbox, runtime, cluster, internet
):
    public = web_host(internet, "web.test")
    private = web_host(internet, "intranet.test", subnet=PRIVATE)
    links = json.loads(run("ip", "-4", "-json", "address"))
    own = [address["local"] for link in links for address in link["addr_info"]]
    assert internet.gateway in own

    with socket.create_server(("", 0)) as on_every_address:
        ports = (on_every_address.getsockname()[1], cluster.port)
        closed = [(address, port) for address in [*own, GATEWAY, RESOLVER] for port in ports]
        closed.append((private.address, 80))
        assert probe(sandbox, (public.address, 80), *closed) == ["open", *refused(len(closed))]


def test_neighbours_share_an_address_and_never_meet(create_sandbox, runtime):
    server, client = create_sandbox(), create_sandbox()
    listen = "import os, socket, time; s = socket.create_server(('', 8000)); "
    server.commands.run(shlex.join(["python3", "-c", f"{listen} os.fork() or time.sleep(600)"]))
    assert probe(server, ("169.254.0.2", 8000)) == ["open"]

    # Inside the router, sandboxes also go by 169.254.16.0 plus their slot.
    aliases = [(f"169.254.16.{slot}", 8000) for slot in range(1, 256)]
    assert probe(client, ("169.254.0.2", 8000), *aliases) == refused(1 + len(aliases))


def test_without_internet_access_nothing_leaves_not_even_dns(create_sandbox, runtime, internet):
    host = web_host(internet, "web.test")
    sandbox = create_sandbox(allow_internet_access=False)
    outcomes = probe(sandbox, (host.address, 80), (RESOLVER, 53), ("web.test", 80))
    assert outcomes == [*refused(2), "gaierror"]
    assert "web.test" not in internet.dns.queries
    assert probe(create_sandbox(), ("web.test", 80)) == ["open"]


def test_an_open_connection_and_dns_outlive_the_agent(private_cluster, sandbox, internet):
    with internet.host("chat.test").listen(7) as listener:
        script = (
            "exec 3<>/dev/tcp/chat.test/7; while read name; do getent hosts $name; done <&3 >&3"
        )
        sandbox.commands.run(script, background=True, timeout=0).disconnect()
        connection, _ = listener.accept()

    with connection, connection.makefile("rw", buffering=1) as chat:
        connection.settimeout(60)

        def resolves(name):
            internet.dns.records[name] = "203.0.113.254"
            print(name, file=chat, flush=True)
            return chat.readline().split() == ["203.0.113.254", name]

        private_cluster.kill("node")
        assert resolves("restarted.test")
        private_cluster.stop()
        assert resolves("stopped.test")


def test_the_operator_opens_a_range_closes_another_and_picks_the_resolver(
    new_cluster, use_cluster, internet
):
    opened = web_host(internet, "mirror.test", subnet=PRIVATE)
    beside = web_host(internet, "intranet.test", subnet=PRIVATE)
    denied = web_host(internet, "control.test")
    beside.serve_dns().records["mirror.corp"] = opened.address

    cluster = new_cluster()
    cluster.base_env |= {
        "PADDOCK_EGRESS_ALLOW": opened.address,
        "PADDOCK_EGRESS_DENY": denied.address,
        "PADDOCK_DNS": beside.address,
    }
    use_cluster(cluster.start())
    outcomes = probe(
        Sandbox.create(), ("mirror.corp", 80), (beside.address, 80), (denied.address, 80)
    )
    assert outcomes == ["open", *refused(2)]


def installed_ranges(ruleset, name):
    """Returns the (first, last) pairs of each set of that name."""

    def bounds(element):
        if isinstance(element, str):
            return [ipaddress.ip_address(element)] * 2
        if "range" in element:
            return [ipaddress.ip_address(end) for end in element["range"]]
        network = ipaddress.ip_network("{addr}/{len}".format(**element["prefix"]))
        return network[0], network[-1]

    sets = [item["set"] for item in ruleset if item.get("set", {}).get("name") == name]
    assert sets, f"no set {name}"
    return [[bounds(element) for element in found.get("elem", [])] for found in sets]


@pytest.mark.parametrize("where", ["router", "host"])
def test_the_installed_rules_close_metadata_services(cluster, where):
    """These addresses may never be contacted. The other tests show that the sets are obeyed."""
    enter = ["nsenter", f"--net={cluster.dir}/node/net/router"] if where == "router" else []
    ruleset = json.loads(run(*enter, "nft", "--json", "list", "ruleset"))["nftables"]

    assert not any(installed_ranges(ruleset, "opened"))
    metadata = [
        "169.254.169.254",
        "169.254.170.2",
        "168.63.129.16",
        "100.100.100.200",
        "192.0.0.192",
    ]
    for ranges in installed_ranges(ruleset, "special"):
        for address in map(ipaddress.ip_address, metadata):
            assert any(first <= address <= last for first, last in ranges), address
    assert "meta nfproto != ipv4 drop" in run(*enter, "nft", "--terse", "list", "ruleset")
