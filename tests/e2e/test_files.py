"""Files and watches through the Python SDK."""

import asyncio
import hashlib
import io
import os
import time
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    FileNotFoundException,
    FilesystemEventType,
    FileType,
    InvalidArgumentException,
    NotEnoughSpaceException,
)

from harness import wait_until

KIB, MIB = 1 << 10, 1 << 20
sanitize = pytest.mark.sanitize


def names(entries):
    return [entry.name for entry in entries]


@sanitize
def test_every_size_round_trips_in_every_encoding(sandbox):
    for size in (0, 1, 256 * KIB - 1, 256 * KIB, 256 * KIB + 1, 512 * KIB, 3 * MIB + 7):
        for options in ({}, {"use_octet_stream": True}, {"gzip": True}):
            data = os.urandom(size // 2) + bytes(size - size // 2)
            assert sandbox.files.write("a/b/file", data, **options).path == "/home/user/a/b/file"
            assert sandbox.files.read("a/b/file", format="bytes", gzip=True) == data, (
                size,
                options,
            )


@sanitize
def test_many_files_at_once_keep_their_odd_names(sandbox):
    odd = ["plain", "with space", 'quo"te', "back\\slash", "semi;colon", "é中", "100%", "a+b&c=d"]
    written = sandbox.files.write_files([{"path": f"odd/{n}", "data": n} for n in odd])
    assert names(written) == odd
    assert names(sandbox.files.list("odd")) == sorted(odd)
    assert [sandbox.files.read(f"odd/{name}") for name in odd] == odd


@sanitize
def test_names_folders_links_and_owners(sandbox, runtime):
    files = sandbox.files
    assert [files.make_dir("top/inner"), files.make_dir("~/top/inner")] == [True, False]
    files.write("top/inner/file", "12345")
    files.write("/home/user/top/roots", "", user="root")
    sandbox.commands.run("cd top; ln -s inner link; ln -s nowhere broken; mkfifo pipe")

    assert names(files.list("top")) == ["broken", "inner", "link", "pipe", "roots"]
    assert names(files.list("top", depth=2))[1:3] == ["inner", "file"]
    file = files.get_info("top/inner/file")
    assert (file.type, file.size, file.mode) == (FileType.FILE, 5, 0o644)
    assert (file.permissions, file.owner, file.group) == ("-rw-r--r--", "user", "user")
    assert abs(file.modified_time.timestamp() - time.time()) < 60
    assert files.get_info("top/inner").permissions == "drwxr-xr-x"
    assert files.get_info("top/roots").owner == "root"
    link = files.get_info("top/link")
    assert (link.symlink_target, link.symlink_target_type) == ("/home/user/top/inner", FileType.DIR)

    assert files.rename("top/inner/file", "new/place").path == "/home/user/new/place"
    assert [files.exists("top/inner/file"), files.exists("new/place")] == [False, True]
    files.remove("top")
    files.remove("top")
    assert not files.exists("top")


@sanitize
def test_each_mistake_has_its_exception(sandbox):
    files = sandbox.files
    for call in (files.read, files.get_info, files.list, files.watch_dir):
        with pytest.raises(FileNotFoundException, match="missing"):
            call("/missing")
    with pytest.raises(FileNotFoundException):
        files.rename("/missing", "/other")
    for call in (files.list, files.make_dir, files.watch_dir):
        with pytest.raises(InvalidArgumentException, match="/etc/passwd"):
            call("/etc/passwd")
    with pytest.raises(InvalidArgumentException, match="/etc"):
        files.read("/etc")
    with pytest.raises(InvalidArgumentException, match="/etc"):
        files.write("/etc", bytes(5 * MIB))
    with pytest.raises(InvalidArgumentException, match="path is required"):
        files.remove("")
    with pytest.raises(AuthenticationException, match="nobody-here"):
        files.write("x", "", user="nobody-here")


@sanitize
def test_metadata_is_kept_with_the_file_and_replaced_with_it(sandbox, runtime):
    files = sandbox.files
    assert files.write("f", "", metadata={"Author": "me", "n": "1"}).metadata == {
        "author": "me",
        "n": "1",
    }
    assert files.rename("f", "g").metadata == {"author": "me", "n": "1"}
    files.write("g", "", metadata={"n": "2"})
    with pytest.raises(InvalidArgumentException, match="4096"):
        files.write("g", "", metadata={"n": "x" * 5000})
    assert files.get_info("g").metadata == {"n": "2"}
    files.write("g", "")
    assert not files.get_info("g").metadata


@sanitize
def test_a_polled_watch(sandbox, runtime):
    sandbox.files.make_dir("seen/deep")
    watch = sandbox.files.watch_dir("seen", recursive=True, include_entry=True)
    assert watch.get_new_events() == []
    sandbox.commands.run("cd seen/deep; echo x > a; chmod 600 a; mv a b; rm b; echo x > last")

    events = []
    wait_until(
        lambda: events.extend(watch.get_new_events()) or "deep/last" in names(events), "the events"
    )
    assert {event.type for event in events} == set(FilesystemEventType)
    assert (
        next(e.entry.path for e in events if e.name == "deep/last") == "/home/user/seen/deep/last"
    )
    watch.stop()


@sanitize
def test_the_async_sdk_with_a_streamed_watch(cluster):
    async def scenario():
        sandbox = await AsyncSandbox.create()
        events = asyncio.Queue()
        await sandbox.files.make_dir("seen")
        watch = await sandbox.files.watch_dir("seen", events.put_nowait)
        await sandbox.files.write("seen/file", io.BytesIO(b"x" * MIB))
        while (event := await events.get()).type != FilesystemEventType.WRITE:
            assert event.name == "file"
        assert event.name == "file"
        await watch.stop()

        chunks = await sandbox.files.read("seen/file", format="stream")
        assert b"".join([chunk async for chunk in chunks]) == b"x" * MIB
        with pytest.raises(FileNotFoundException):
            await sandbox.files.watch_dir("/missing", events.put_nowait)

    asyncio.run(scenario())


@sanitize
def test_a_signed_url_allows_one_thing_to_anyone_until_it_expires(create_sandbox):
    sandbox = create_sandbox()
    create_sandbox().files.write("a b+c", "another sandbox's")
    upload = sandbox.upload_url("a b+c", use_signature_expiration=600)
    download = sandbox.download_url("a b+c")
    assert httpx.post(upload, files={"file": b"mine"}).json()[0]["path"] == "/home/user/a b+c"
    assert httpx.get(download).text == "mine"

    as_root = httpx.post(upload, content=b"", auth=("root", ""))
    assert as_root.json()[0]["path"] == "/home/user/a b+c"
    for refused in (
        httpx.post(download, content=b"x"),
        httpx.get(upload),
        httpx.get(httpx.URL(download).copy_set_param("path", "/etc/shadow")),
        httpx.get(download + "&username=root"),
        httpx.get(download + "&user_name=root"),
        httpx.get(download + "&Path=/etc/passwd"),
        httpx.post(httpx.URL(upload).copy_remove_param("signature_expiration"), content=b"x"),
    ):
        assert (refused.status_code, refused.json()["message"]) == (401, "invalid signature")
    late = httpx.get(sandbox.download_url("a b+c", use_signature_expiration=-10))
    assert (late.status_code, late.json()["message"]) == (401, "signature is already expired")


def test_the_search_for_a_signed_urls_sandbox_is_bounded_and_rationed(private_cluster, sandbox):
    def add_newer_sandboxes(count):
        copied = (
            "tenant_id, region, created_by, template_id, artifact_id, type, resources, metadata"
        )
        private_cluster.sql(
            f"WITH made AS (INSERT INTO sandboxes (id, cpu_count, memory_mib, {copied})"
            f" SELECT 'x' || md5(random()::text), 0, 0, {copied}"
            " FROM sandboxes, generate_series(1, %s) WHERE id = %s RETURNING id)"
            " INSERT INTO token_holders SELECT id, secret_id, tenant_id, region"
            " FROM made, token_holders WHERE sandbox_id = %s",
            count,
            sandbox.sandbox_id,
            sandbox.sandbox_id,
        )

    client, url = private_cluster.client(None), sandbox.download_url("/etc/passwd")
    add_newer_sandboxes(2047)
    assert client.get(url).status_code == 200
    add_newer_sandboxes(1)
    assert client.get(url).status_code == 401
    # All at once, so that the ration runs out however slow the machine is.
    burst = [HTTPConnection("127.0.0.1", private_cluster.port) for _ in range(150)]
    with private_cluster.frozen("api"):
        for connection in burst:
            connection.request("GET", url.removeprefix(private_cluster.url))
    assert {connection.getresponse().status for connection in burst} == {401, 429}
    own_host = {"Host": sandbox.get_host(49983)}
    assert client.get(url, headers=own_host).status_code == 200


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * KIB


@pytest.mark.unsanitized
def test_a_gibibyte_round_trips_in_flat_memory(cluster, sandbox):
    block, sent, received = os.urandom(MIB - 8), hashlib.sha256(), hashlib.sha256()

    def blocks():
        for number in range(1024):
            data = number.to_bytes(8, "big") + block
            sent.update(data)
            yield data

    api = cluster.pid("api")
    Path(f"/proc/{api}/clear_refs").write_text("5")  # starts the peak afresh
    before = peak_memory(api)
    sandbox.files.write("big", blocks(), request_timeout=0)
    for chunk in sandbox.files.read("big", format="stream", request_timeout=0):
        received.update(chunk)
    assert received.hexdigest() == sent.hexdigest()
    assert peak_memory(api) - before < 16 * MIB


@pytest.mark.unsanitized
def test_a_form_of_many_files_takes_flat_memory(cluster, create_sandbox):
    sandbox = create_sandbox(envs=dict.fromkeys("AB", "x" * 100 * KIB))
    api = cluster.pid("api")
    Path(f"/proc/{api}/clear_refs").write_text("5")
    before = peak_memory(api)
    form = [("file", (f"many/{number}", b"x")) for number in range(200)]
    reply = cluster.api.post("/files", files=form, headers={"E2b-Sandbox-Id": sandbox.sandbox_id})
    assert len(reply.json()) == 200
    assert peak_memory(api) - before < 16 * MIB


@pytest.mark.timeout(900)
@pytest.mark.unsanitized
def test_an_upload_stops_after_20000_files(sandbox, envd):
    form = [("file", (f"many/{number}", b"")) for number in range(1, 20_002)]
    reply = envd.http.post("/files", files=form, timeout=900)
    assert (reply.status_code, "20000 files: those were written" in reply.text) == (413, True)
    listed = sandbox.commands.run("ls many").stdout.split()
    assert sorted(map(int, listed)) == list(range(1, 20_001))


@sanitize
def test_a_full_disk_is_an_error_that_keeps_the_old_file(api, create_sandbox, runtime):
    size = {"cpuCount": 1, "memoryMB": 256, "diskSizeMB": 64, "maxProcesses": 128}
    assert api.put("/types/little-disk", json=size).is_success
    sandbox = create_sandbox(size="little-disk")
    assert api.delete("/types/little-disk").is_success

    sandbox.files.write("dir/file", "old")
    with pytest.raises(NotEnoughSpaceException):
        sandbox.files.write("dir/file", (b"x" * MIB for _ in range(80)))
    assert sandbox.files.read("dir/file") == "old"
    assert names(sandbox.files.list("dir")) == ["file"]
    sandbox.files.write("dir/next", b"x" * 20 * MIB)


@sanitize
def test_an_interrupted_upload_keeps_the_old_file(cluster, sandbox, envd):
    sandbox.files.write("dir/file", "old")
    with envd.begin_post("/files?path=dir/file", 40 * MIB) as connection:
        connection.sendall(bytes(30 * MIB))
        assert sandbox.files.read("dir/file") == "old"

    given_up = "SELECT 1 FROM audit WHERE sandbox_id = %s AND outcome = 'cancelled'"
    wait_until(lambda: cluster.sql(given_up, sandbox.sandbox_id), "the API to notice")
    wait_until(lambda: names(sandbox.files.list("dir")) == ["file"], "the draft to go")
    assert sandbox.files.read("dir/file") == "old"


def test_a_listing_that_would_be_huge_is_refused(envd, sandbox):
    folder = "/tmp/" + "/".join(["\x01" * 250] * 15)
    sandbox.commands.run('mkdir -p "$D" && cd "$D" && touch {1..3200}', envs={"D": folder})
    reply = envd.http.post("/filesystem.Filesystem/ListDir", json={"path": folder})
    assert (reply.status_code, "64 MiB" in reply.json()["message"]) == (413, True)
