"""QEMU with the kernel, guest and devices that a node uses, driven as common/wire/boot.h says."""

import functools
import hashlib
import json
import os
import secrets
import socket
import stat
import struct
import subprocess
import time
from pathlib import Path
from typing import Any

from harness import REPO
from harness.namespaces import in_network, run
from harness.node import receive_frame, send_frame
from harness.paths import CACHE

from ..rig import DEFAULT, Rig
from .machine import GATEWAY_ADDRESS, GUEST_ADDRESS, SavingMachine, sync_folder

KIT = CACHE / "tools/microvm"
GUEST_PORT = 49983
SECRET = b"bench"
IGNORE_SHARED = [{"capability": "x-ignore-shared", "state": True}]


def write_initramfs(path: Path) -> None:
    entries = [("/.paddock", stat.S_IFDIR, b""), ("/modules", stat.S_IFDIR, b"")]
    files = {"/.paddock/paddock-guest": REPO / "build/bin/paddock-guest"}
    files |= {f"/modules/{module.name}": module for module in (KIT / "modules").iterdir()}
    entries += [(name, stat.S_IFREG, file.read_bytes()) for name, file in files.items()]
    archive = b""
    for name, kind, content in [*entries, ("TRAILER!!!", 0, b"")]:
        fields = (0, kind | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
        archive += f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
        archive += bytes(-len(archive) % 4) + content + bytes(-len(content) % 4)
    path.write_bytes(archive)


@functools.cache
def kernel_line() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    mhz = next(float(line.partition(":")[2]) for line in lines if line.startswith("cpu MHz"))
    return (
        "console=ttyS0 loglevel=1 panic=-1 reboot=t transparent_hugepage=never init_on_alloc=0"
        " no_timer_check nowatchdog swiotlb=noforce audit=0 lsm=landlock cryptomgr.notests"
        f" mitigations=off tsc=reliable tsc_early_khz={mhz * 1000:.0f}"
        f" rdinit=/.paddock/paddock-guest -- boot {GUEST_ADDRESS} 30 {GATEWAY_ADDRESS}"
    )


class BootingQemu(SavingMachine):
    """Emulates. Use --runtime to leave it out where a node would use KVM."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig, "base", DEFAULT)
        self.disk, self.network = self.new_disk(), self.new_network()
        self.ip(
            self.network,
            "tuntap add tap0 mode tap",
            f"address add {GATEWAY_ADDRESS}/30 dev tap0",
            "link set tap0 up",
            f"neighbour add {GUEST_ADDRESS} lladdr 02:70:64:6b:00:02 dev tap0",
        )
        self.initrd = rig.folder / "initrd"
        if not self.initrd.exists():
            write_initramfs(self.initrd)
        self.memory = "memory-backend-ram"

    def command(self, monitor: int, port: int) -> list[str]:
        libraries = f"{KIT}/lib/x86_64-linux-gnu:{KIT}/usr/lib/x86_64-linux-gnu"
        return f"""
            {KIT}/lib64/ld-linux-x86-64.so.2 --library-path {libraries}
            {KIT}/usr/bin/qemu-system-x86_64 -nodefaults -no-user-config -no-reboot -display none
            -L {KIT}/firmware -M microvm,rtc=on,memory-backend=ram -smp {self.size.cpu_count}
            -accel tcg,tb-size=128
            -cpu max,svm=off,la57=off,smap=off,pku=off,mpx=off,erms=off,fsrm=off
            -object {self.memory},id=ram,size={self.size.memory_mib}M
            -serial file:{self.dir}/console
            -chardev socket,id=port,fd={port} -device isa-serial,chardev=port,index=1
            -chardev socket,id=qmp,fd={monitor} -mon chardev=qmp,mode=control
            -global virtio-mmio.force-legacy=off -global migration.announce-rounds=0
            -blockdev file,node-name=image,filename={self.image},read-only=on,locking=off
            -device virtio-blk-device,drive=image
            -blockdev file,node-name=disk,filename={self.disk},locking=off
            -device virtio-blk-device,drive=disk
            -netdev tap,id=link,ifname=tap0,script=no,downscript=no
            -device virtio-net-device,netdev=link,mac=02:70:64:6b:00:02
            """.split()

    def launch(self, *more: str) -> None:
        (monitor, their_monitor), (self.port, their_port) = socket.socketpair(), socket.socketpair()
        passed = (their_monitor.fileno(), their_port.fileno())
        with in_network(self.network), their_monitor, their_port:
            self.process = subprocess.Popen([*self.command(*passed), *more], pass_fds=passed)
        self.cleanup.enter_context(self.port)
        self.monitor = self.cleanup.enter_context(monitor).makefile("rw")
        self.cleanup.callback(self.end, self.process)
        self.qmp("qmp_capabilities")

    @staticmethod
    def end(process: subprocess.Popen[bytes]) -> None:
        process.kill()
        process.wait()

    def qmp(self, command: str, **arguments: Any) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.monitor)
        self.monitor.flush()
        while "return" not in (reply := json.loads(self.monitor.readline())):
            assert "error" not in reply, reply
        return reply["return"]

    def await_word(self, word: bytes) -> None:
        assert self.port.recv(1) == word, (self.dir / "console").read_text()

    def boot(self) -> None:
        self.launch(
            "-kernel", f"{KIT}/kernel", "-initrd", str(self.initrd), "-append", kernel_line()
        )
        self.await_word(b"W")

    def migrate(self, command: str, file: Path) -> None:
        self.qmp(command, uri=f"file:{file}")
        while (status := self.qmp("query-migrate").get("status")) != "completed":
            assert status != "failed"
            time.sleep(0.001)

    def start(self) -> None:
        self.boot()
        self.become_sandbox()

    def become_sandbox(self) -> None:
        secret_hash = hashlib.sha256(SECRET).hexdigest().encode()
        self.port.sendall(struct.pack("q32s72s", time.time_ns(), os.urandom(32), secret_hash))
        self.await_word(b"D")

    def ask(self, **start: Any) -> Any:
        while True:
            with in_network(self.network):
                guest = socket.socket()
            with guest:
                if guest.connect_ex((GUEST_ADDRESS, GUEST_PORT)) != 0:
                    assert self.process.poll() is None
                    continue
                guest.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                send_frame(guest, "guest.Request", greet={"secret": SECRET})
                send_frame(guest, "guest.Request", start={"id": secrets.token_hex(8), **start})
                assert not receive_frame(guest, "guest.Reply").HasField("fault")
                while (reply := receive_frame(guest, "guest.Reply")).more:
                    pass
                assert not reply.HasField("fault"), reply
                return reply.job

    def execute(self, argv: list[str]) -> None:
        job = self.ask(argv=argv, user="user", attach=True)
        assert job.HasField("exit"), job
        assert job.exit.code == 0, job

    def run_once(self, argv: list[str]) -> None:
        self.start()
        self.execute(argv)

    def start_idle(self) -> None:
        self.start()
        self.ask(argv=["sleep", "infinity"], user="user")

    def checkpoint(self) -> None:
        self.qmp("stop")
        self.qmp("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
        self.migrate("migrate", self.dir / "saved")
        sync_folder(self.dir)

    def prepare_restore(self) -> None:
        self.end(self.process)

    def restore(self) -> None:
        self.launch("-incoming", "defer")
        self.migrate("migrate-incoming", self.dir / "saved")
        self.qmp("cont")


class RestoringQemu(BootingQemu):
    """Starts from a machine that was booted once, and shares its memory until it writes."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        base, self.devices = rig.folder / "qemu-memory", rig.folder / "qemu-devices"
        if not self.devices.exists():
            self.memory = f"memory-backend-file,mem-path={base},share=on"
            self.boot()
            self.qmp("stop")
            self.qmp("migrate-set-capabilities", capabilities=IGNORE_SHARED)
            self.migrate("migrate", self.devices)
            self.end(self.process)
            run("sync", base)
        self.memory = f"memory-backend-file,mem-path={base},share=off"

    def start(self) -> None:
        self.launch("-incoming", "defer")
        self.qmp("migrate-set-capabilities", capabilities=IGNORE_SHARED)
        self.migrate("migrate-incoming", self.devices)
        self.qmp("migrate-set-capabilities", capabilities=[IGNORE_SHARED[0] | {"state": False}])
        self.qmp("cont")
        self.become_sandbox()
