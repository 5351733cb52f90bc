"""A real Kubernetes API server on loopback, and a stand-in for the kubelet that runs its pods."""

import base64
import json
import os
import re
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .certificates import Authority
from .containers import Container, Description, Engine, Mount
from .installed import TOOLS
from .internet import Host
from .waiting import PATIENCE_S, wait_until

ETCD = "http://127.0.0.1:2379"


class Kubernetes:
    """`env` is the whole environment for kubectl."""

    def __init__(self, home: Path, cleanup: ExitStack) -> None:
        authority = Authority(home)
        certificate, key = authority.issue("apiserver", "127.0.0.1")
        token = secrets.token_hex(16)
        (home / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        options = {
            "etcd-servers": ETCD,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "192.0.2.0/24",
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "token-auth-file": home / "tokens",
            "service-account-issuer": "https://127.0.0.1",
            "service-account-key-file": certificate,
            "service-account-signing-key-file": key,
            "disable-admission-plugins": "ServiceAccount",  # no controller makes the default one
            "allow-privileged": "true",
        }
        etcd = [f"--data-dir={home}/etcd", f"--listen-client-urls={ETCD}"]
        for program, arguments in [
            ("etcd", [*etcd, f"--advertise-client-urls={ETCD}"]),
            ("kube-apiserver", [f"--{name}={value}" for name, value in options.items()]),
        ]:
            with (home / f"{program}.log").open("wb") as log:
                server = subprocess.Popen([TOOLS / program, *arguments], stderr=log, env={})
            cleanup.callback(server.wait)
            cleanup.callback(server.kill)

        self.env = {"PATH": f"{TOOLS}:/usr/bin", "HOME": str(home)}
        trust = f"--certificate-authority={authority.certificate}"
        self.run("config", "set-cluster", "test", "--server=https://127.0.0.1:6443", trust)
        self.run("config", "set-credentials", "test", f"--token={token}")
        self.run("config", "set-context", "test", "--cluster=test", "--user=test")
        self.run("config", "use-context", "test")

        def is_ready() -> bool:
            assert server.poll() is None, (home / "kube-apiserver.log").read_text()[-2000:]
            return self.attempt("get", "--raw=/readyz").returncode == 0

        wait_until(is_ready, "the API server", PATIENCE_S)

    def attempt(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [str(TOOLS / "kubectl"), "--warnings-as-errors", *arguments]
        return subprocess.run(command, env=self.env, input=stdin, capture_output=True, text=True)

    def run(self, *arguments: str, stdin: str = "") -> str:
        done = self.attempt(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, namespace: str, name: str) -> Any:
        return json.loads(self.run("get", "--namespace", namespace, name, "--output=json"))

    def pod_of(self, namespace: str, workload: str) -> Any:
        """The pod that its controller would make, once it has passed admission."""
        template = self.get(namespace, workload)["spec"]["template"]
        template["metadata"] |= {"namespace": namespace, "generateName": "pod-"}
        pod = json.dumps({"apiVersion": "v1", "kind": "Pod", **template})
        return json.loads(self.run("create", "--dry-run=server", "-f-", "-ojson", stdin=pod))


class Kubelet:
    """Gives each pod the network of `host`. `extra` is mounted in every container."""

    def __init__(
        self, kubernetes: Kubernetes, host: Host, engine: Engine, extra: list[Mount]
    ) -> None:
        self._kubernetes = kubernetes
        self._host = host
        self._engine = engine
        self._extra = extra

    def _volume(self, pod: Any, volume: Any) -> Path:
        if "hostPath" in volume:
            return self._engine.path(volume["hostPath"]["path"])
        secret = volume["secret"]
        folder = self._engine.path(f"/secrets/{secret['secretName']}")
        stored = self._kubernetes.get(pod["metadata"]["namespace"], f"secret/{folder.name}")
        for name, value in stored["data"].items():
            (folder / name).write_bytes(base64.b64decode(value))
            (folder / name).chmod(secret["defaultMode"])
            os.chown(folder / name, 0, pod["spec"]["securityContext"].get("fsGroup", 0))
        return folder

    def _environment(self, pod: Any, container: Any) -> dict[str, str]:
        env: dict[str, str] = {}
        for source in container.get("envFrom", []):
            name = f"configmap/{source['configMapRef']['name']}"
            env |= self._kubernetes.get(pod["metadata"]["namespace"], name)["data"]
        fields = {"spec.nodeName": self._host.name, "status.hostIP": self._host.address}
        for entry in container.get("env", []):
            env[entry["name"]] = fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
        return env

    def _describe(self, pod: Any, container: Any) -> Description:
        env = self._environment(pod, container)
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        mounts = list(self._extra)
        for mount in container["volumeMounts"]:
            volume = volumes[mount["name"]]
            options = [
                "rshared" if mount.get("mountPropagation") == "Bidirectional" else "rprivate"
            ]
            options += ["ro"] if "secret" in volume else []
            mounts.append(Mount(self._volume(pod, volume), mount["mountPath"], options))
        security = pod["spec"]["securityContext"] | container["securityContext"]
        return Description(
            [re.sub(r"\$\((\w+)\)", lambda use: env[use[1]], w) for w in container["command"]],
            env,
            mounts,
            uid=security["runAsUser"],
            gid=security["runAsGroup"],
            is_privileged=security.get("privileged", False),
            is_read_only=security.get("readOnlyRootFilesystem", False),
            shares_pids=pod["spec"].get("hostPID", False),
        )

    def _passes(self, container: Any, probe: Any) -> bool:
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        url = f"http://{self._host.address}:{ports[probe['port']]}{probe['path']}"
        return subprocess.run(["curl", "-fs", "-m5", url], capture_output=True).returncode == 0

    def _start_container(self, pod: Any, container: Any) -> Container:
        what = self._describe(pod, container)
        with self._host.entered():
            return self._engine.start(what)

    def start(self, pod: Any) -> Container:
        """Returns its one container, once that passes every probe."""
        for container in pod["spec"].get("initContainers", []):
            self._start_container(pod, container).wait()
        (container,) = pod["spec"]["containers"]
        started = self._start_container(pod, container)
        probes = [value["httpGet"] for key, value in container.items() if key.endswith("Probe")]
        assert probes
        wait_until(
            lambda: started.assert_running() and all(self._passes(container, p) for p in probes),
            f"{container['name']} to pass its probes",
            PATIENCE_S,
        )
        return started
