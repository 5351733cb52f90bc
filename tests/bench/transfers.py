"""A large file into and out of a sandbox, beside a plain TCP copy to and from the same disk."""

import io
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import Cluster, processes

from .client import Client, Sandbox
from .rig import Rig, instances_of, interleave, timed_ms
from .rows import Row

FILE_MIB = 1024
TARGET = "/files?path=/tmp/large"


def send(connection: socket.socket, file: Path) -> None:
    with file.open("rb") as source:
        connection.sendfile(source)


def receive(reader: io.BufferedIOBase, length: int, file: Path) -> None:
    block = memoryview(bytearray(1 << 20))
    with file.open("wb", buffering=0) as target:
        while length:
            got = reader.readinto(block[:length])
            assert got, "the sender hung up"
            target.write(block[:got])
            length -= got


def plain_copy(source: Path, target: Path) -> None:
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as sender,
        listener.accept()[0] as receiver,
        receiver.makefile("rb") as reader,
        ThreadPoolExecutor(1) as thread,
    ):
        sent = thread.submit(send, sender, source)
        receive(reader, source.stat().st_size, target)
        sent.result()


def upload(client: Client, sandbox: Sandbox, source: Path) -> None:
    length = str(source.stat().st_size)
    body = {"Content-Type": "application/octet-stream", "Content-Length": length}
    client.send(f"POST {TARGET}", sandbox.headers | body)
    send(client.socket, source)
    client.read_reply()


def download(client: Client, sandbox: Sandbox, target: Path) -> None:
    client.send(f"GET {TARGET}", sandbox.headers)
    receive(client.reader, client.read_head() or 0, target)


def resident_mib(pids: list[int], field: str) -> float:
    return sum(int(processes.status(pid)[field][0]) for pid in pids) / 1024


def data_path_of(cluster: Cluster) -> list[int]:
    names = {"paddock-api", "paddock-node", "paddock-guest"}
    return [pid for pid in cluster.pids() if Path(f"/proc/{pid}/exe").readlink().name in names]


def transfers(rig: Rig) -> Iterator[Row]:
    size_mib = rig.scaled(FILE_MIB)
    source, copy = rig.new_path("source"), rig.new_path("copy")
    source.write_bytes(b"\x55" * (size_mib << 20))

    def rate(target: Path, transfer: Callable[[], None]) -> float:
        target.unlink(missing_ok=True)
        elapsed_ms = timed_ms(transfer)
        assert target.stat().st_size == size_mib << 20
        return size_mib / elapsed_ms * 1000

    for runtime in rig.among("container"):
        with rig.cluster(runtime, pool=0) as cluster, Client(cluster) as client:
            sandbox = client.create(type="large")
            inside = cluster.dir / "node/instances" / instances_of(cluster)[0] / "rootfs/tmp/large"
            pids = data_path_of(cluster)
            before = resident_mib(pids, "VmRSS")
            up = interleave(
                rig.scaled(5),
                partial(rate, inside, partial(upload, client, sandbox, source)),
                partial(rate, inside, partial(plain_copy, source, inside)),
            )
            down = interleave(
                rig.scaled(5),
                partial(rate, copy, partial(download, client, sandbox, copy)),
                partial(rate, copy, partial(plain_copy, inside, copy)),
            )
            growth = resident_mib(pids, "VmHWM") - before
        for verb, (ours, theirs) in (("Upload", up), ("Download", down)):
            title = f"{verb} of {size_mib:,} MiB, `{runtime}`"
            yield Row(title, "MiB/s", ours, "a TCP copy", theirs, at_least=0.5)
        yield Row("Peak memory that those add to API, node and guest", "MiB", [growth], at_most=16)
    source.unlink()
    copy.unlink(missing_ok=True)
