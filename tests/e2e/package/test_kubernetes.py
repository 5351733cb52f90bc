"""ops/kubernetes, applied as docs/kubernetes.md says to a real API server, and its pods run."""

import json
import shutil
import subprocess

import pytest
from common import VARIABLE, commands_under, settings_for, unknown_settings, witness_every_runtime

from harness import wait_until
from harness.containers import Engine, Mount
from harness.installed import PREFIX
from harness.kubernetes import Kubelet
from harness.namespaces import RESOLVER

PAGE = "docs/kubernetes.md"
MANIFESTS = PREFIX / "share/paddock/kubernetes"
API = "paddock", "deployment/paddock-api"
SCHEDULER = "paddock", "deployment/paddock-scheduler"
NODE = "paddock-nodes", "daemonset/paddock-node"


@pytest.fixture(scope="module", autouse=True)
def applied(kubernetes):
    kubernetes.run("apply", "--validate=strict", "--kustomize", str(MANIFESTS))


def edited(folder, file, old, new):
    """Returns a copy of the manifests with one change."""
    copy = shutil.copytree(MANIFESTS, folder / "copy")
    text = (copy / file).read_text()
    assert old in text
    (copy / file).write_text(text.replace(old, new))
    return str(copy)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("node.yaml", "hostPID", "hostPid", 'unknown field "spec.template.spec.hostPid"'),
        ("node.yaml", "privileged: true", "privileged: false", "only to privileged containers"),
        ("api.yaml", "- name: tls", "- name: certificate", 'Not found: "tls"'),
        ("scheduler.yaml", "drop: [ALL]", "add: [SYS_ADMIN]", "would violate PodSecurity"),
    ],
)
def test_a_broken_manifest_is_refused(kubernetes, tmp_path, file, old, new, words):
    broken = edited(tmp_path, file, old, new)
    done = kubernetes.attempt("apply", "--dry-run=server", "--validate=strict", "-k", broken)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr


def test_the_service_and_the_budget_select_the_apis_pods_alone(kubernetes):
    service = kubernetes.get("paddock", "service/paddock-api")["spec"]
    budget = kubernetes.get("paddock", "pdb/paddock-api")["spec"]["selector"]["matchLabels"]
    api, scheduler = kubernetes.pod_of(*API), kubernetes.pod_of(*SCHEDULER)
    for selector in (service["selector"], budget):
        assert selector.items() <= api["metadata"]["labels"].items()
        assert not selector.items() <= scheduler["metadata"]["labels"].items()
    named = {port["name"] for port in api["spec"]["containers"][0]["ports"]}
    assert {port["targetPort"] for port in service["ports"]} <= named


@pytest.mark.parametrize(
    ("file", "workloads"), [("control.env", [API, SCHEDULER]), ("node.env", [NODE])]
)
def test_the_manifests_use_only_settings_that_exist(kubernetes, file, workloads):
    unused = set(VARIABLE.findall((MANIFESTS / file).read_text()))
    assert unused
    for workload in workloads:
        spec = kubernetes.pod_of(*workload)["spec"]
        for container in spec.get("initContainers", []) + spec["containers"]:
            assert container["image"] == "registry.example.com/paddock:0.1.0"
            own = [entry["name"] for entry in container.get("env", [])]
            assert unknown_settings(container["command"], own) == set()
            unused &= unknown_settings(container["command"], unused)
    assert unused == set()


@pytest.mark.timeout(400)
def test_the_pods_make_a_region_whose_sandboxes_outlive_them(
    kubernetes, fleet, cleanup, use_cluster
):
    fleet.start_database()
    store = fleet.add_object_store()
    flags = dict(zip(store.flags[::2], store.flags[1::2], strict=True))
    authority = fleet.authority.certificate
    trust = [Mount(authority, str(authority), ["ro"])]
    hosts, kubelets, resolvers = {}, {}, {}
    for name in ("api", "scheduler", "node0", "node1"):
        host = hosts[name] = fleet.host(name)
        resolvers[name] = host.serve_dns(RESOLVER)
        resolvers[name].records = fleet.internet.dns.records
        kubelets[name] = Kubelet(kubernetes, host, Engine(fleet.home / name, cleanup), trust)
    fleet.internet.dns.records["*.eu.fleet.test"] = hosts["api"].address

    def start(name, workload):
        return kubelets[name].start(kubernetes.pod_of(*workload))

    # What the page has its reader prepare. Here no Service leads from port 443 to 7071.
    desk = fleet.home / "desk"
    manifests = shutil.copytree(MANIFESTS, desk / "ops/kubernetes")
    (manifests / "control.env").write_text("PADDOCK_REGION=eu\nPADDOCK_DOMAIN=fleet.test:7071\n")
    (manifests / "node.env").write_text(
        f"PADDOCK_JOIN=https://api.eu.fleet.test:7071\nPADDOCK_JOIN_CA={authority}\n"
        f"PADDOCK_STORAGE={flags['--storage']}\nPADDOCK_STORAGE_ENDPOINT={store.endpoint}\n"
        f"PADDOCK_STORAGE_CA={authority}\nPADDOCK_EXTRA_RUNTIMES=container\nPADDOCK_POOL=0\n"
        "PADDOCK_RUNTIME=gvisor\n"
    )
    certificate, key = fleet.authority.issue("api", "*.eu.fleet.test")
    shutil.copy(certificate, desk / "cert.pem")
    shutil.copy(key, desk / "key.pem")
    (desk / "database").write_text(fleet.database.url)
    for name in ("storage-access-key", "storage-secret-key"):
        (desk / name).write_text(flags[f"--{name}"])

    def follow(heading):
        script = commands_under(PAGE, heading).replace("eu.fleet.test", "eu.fleet.test:7071")
        env = kubernetes.env | {"PADDOCK_CA_FILE": str(authority)}
        env["PATH"] = f"{PREFIX}/bin:{env['PATH']}"
        return subprocess.check_output(["bash", "-ec", script], cwd=desk, env=env, text=True)

    follow("The control plane")
    start("api", API)
    start("scheduler", SCHEDULER)
    machine = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker-1"}}
    kubernetes.run("create", "-f-", stdin=json.dumps(machine))
    follow("The nodes")
    wanted, worker = kubernetes.pod_of(*NODE)["spec"], kubernetes.get("default", "node/worker-1")
    unmet = wanted["nodeSelector"].items() - worker["metadata"]["labels"].items()
    assert unmet == {("kubernetes.io/arch", "amd64")}, "a kubelet sets that one"
    assert wanted["tolerations"][0]["key"] in {taint["key"] for taint in worker["spec"]["taints"]}

    url, api_key = f"http://{hosts['api'].address}:7070", (desk / "api-key").read_text()
    api = fleet.client(api_key.strip(), url)
    use_cluster(settings_for(url, api_key.strip()))

    def await_nodes(count):
        def are_ready():
            return [node["health"] for node in api.get("/nodes").json()] == ["ready"] * count

        wait_until(are_ready, f"{count} nodes", 120)

    pod = start("node0", NODE)
    await_nodes(1)
    witnesses = witness_every_runtime(resolvers["node0"])
    for end in ("stop", "kill"):
        getattr(pod, end)()
        for witness in witnesses:
            witness.await_progress()
        pod = start("node0", NODE)
        for witness in witnesses:
            witness.check()

    start("node1", NODE)  # with the same token
    await_nodes(2)
    listed = follow("Check it")
    assert all(f"{name}.hosts.fleet.test" in listed for name in ("node0", "node1")), listed
    assert "Linux" in listed
    wait_until(store.names, "a first object in the store", 120)
