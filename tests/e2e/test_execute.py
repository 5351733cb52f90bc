"""One-shot execution: /v1/execute, /mcp/code and `paddock run`."""

import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Mcp, ToolError, wait_until
from harness.paths import CACHE

GREETING = "héllo 世界 🐎"

# Each greets the line that it reads, and exits with 7.
PROGRAMS = {
    "python3": f'import sys\nprint("{GREETING}", input())\nsys.exit(7)\n',
    "javascript": f"""const line = require("fs").readFileSync(0, "utf8").trim();
console.log(`{GREETING} ${{line}}`);
process.exit(7);
""",
    "typescript": f"""import {{ readFileSync }} from "node:fs";
enum Status {{ Chosen = 7 }}
const line: string = readFileSync(0, "utf8").trim();
console.log(`{GREETING} ${{line}}`);
process.exit(Status.Chosen);
""",
    "go": f"""package main
import ("bufio"; "fmt"; "os")
func main() {{
    line, _ := bufio.NewReader(os.Stdin).ReadString('\\n')
    fmt.Print("{GREETING} ", line)
    os.Exit(7)
}}
""",
    "java": f"""import java.util.Scanner;
public class Greeter {{
    public static void main(String[] args) {{
        System.out.println("{GREETING} " + new Scanner(System.in).nextLine());
        System.exit(7);
    }}
}}
""",
    "cpp": f"""#include <bits/stdc++.h>
int main() {{
    std::string line;
    std::getline(std::cin, line);
    std::cout << std::format("{GREETING} {{}}\\n", line);
    return 7;
}}
""",
    "c": f"""#include <stdio.h>
int main(void) {{
    char line[64];
    printf("{GREETING} \\
%s", fgets(line, sizeof line, stdin));
    return 7;
}}
""",
    "bash": f'read -r line\nif true; then\n  echo "{GREETING} $line"\nfi\nexit 7\n',
}

OLDEST = {
    "python3": (3, 12),
    "javascript": (22,),
    "typescript": (5, 4),
    "go": (1, 22),
    "java": (21,),
    "cpp": (14,),
    "c": (14,),
    "bash": (5, 2),
}


@pytest.fixture
def execute(cluster, request):
    """POST /v1/execute, on the test's `runtime` if it takes one. No sandbox may be left."""
    taken = "runtime" in request.fixturenames
    chosen = {"runtime": request.getfixturevalue("runtime")} if taken else {}

    def post(language, code, **fields):
        body = {"language": language, "code": code, **chosen, **fields}
        response = cluster.api.post("/v1/execute", json=body)
        assert response.status_code == 200, response.text
        result = response.json()
        assert result["id"] not in cluster.sandbox_ids()
        return result

    return post


def outcome(result):
    return result["status"], result["exit_code"], result["stdout"]


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_program_pasted_from_windows_reads_prints_and_exits(execute, language):
    code = "\ufeff" + PROGRAMS[language].replace("\n", "\r\n")
    result = execute(language, code, stdin="Zoë\n")
    assert outcome(result) == ("runtime_error", 7, f"{GREETING} Zoë\n"), result
    assert (result["language"], result["stderr"]) == (language, "")
    assert result["memory_used_kb"] > 0


def test_languages_have_their_real_versions_and_working_examples(cluster, execute):
    languages = cluster.api.get("/v1/languages").json()["languages"]
    versions = {one["id"]: tuple(map(int, one["version"].split("."))) for one in languages}
    assert set(versions) == set(OLDEST)
    assert all(versions[language] >= oldest for language, oldest in OLDEST.items()), versions
    printed = execute("python3", "import platform; print(platform.python_version())")["stdout"]
    assert tuple(map(int, printed.split("."))) == versions["python3"]
    assert all(one["file_extension"][1:] in one["aliases"] for one in languages)

    examples = [{"language": one["id"], "code": one["example"]} for one in languages]
    batch = cluster.api.post("/v1/execute/batch", json={"executions": examples}).json()
    assert list(map(outcome, batch["results"])) == [("completed", 0, "Hello, world!\n")] * 8


@pytest.mark.parametrize(
    ("alias", "language", "code"),
    [
        ("Python", "python3", "print(1)"),
        ("PY", "python3", "print(1)"),
        (" c++ ", "cpp", '#include <cstdio>\nint main() { std::puts("1"); }'),
    ],
)
def test_aliases_are_understood_in_any_case(execute, alias, language, code):
    result = execute(alias, code)
    assert (result["language"], result["stdout"]) == (language, "1\n")


@pytest.mark.parametrize("language", ["javascript", "typescript"])
def test_a_module_still_has_what_commonjs_provides(execute, language):
    code = """import * as fs from "fs";
        if (require.main === module) console.log(fs.existsSync(__filename), __dirname);"""
    assert outcome(execute(language, code)) == ("completed", 0, "true /tmp\n")


MAIN = 'public static void main(String[] a) { System.out.println("ran"); }'


@pytest.mark.parametrize(
    "code",
    [
        f"package a.b;\n// public class Decoy\nclass A {{}}\npublic class Zoë {{ {MAIN} }}",
        f"public class Library {{}}\nclass Solution {{ {MAIN} }}",
    ],
)
def test_java_runs_whatever_its_class_is_called(execute, code):
    assert outcome(execute("java", code)) == ("completed", 0, "ran\n")


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("c", "int main(void) { return missing; }"),
        ("cpp", "int main() { return missing; }"),
        ("go", "package main\nfunc main() { missing() }"),
        ("java", "class A { int a = missing; }"),
        ("typescript", "const a: number = missing;"),
    ],
)
def test_a_compile_error_is_told_apart(execute, language, code):
    result = execute(language, code)
    assert (result["status"], result["stdout"]) == ("compile_error", "")
    assert "missing" in result["stderr"]
    assert result["exit_code"] != 0


@pytest.mark.sanitize
def test_a_crash_keeps_its_output_and_names_the_signal(execute):
    code = '#include <stdio.h>\nint main(void) { puts("so far"); return *(volatile int *)0; }'
    result = execute("c", code)
    assert outcome(result) == ("runtime_error", 139, "so far\n")
    assert "Segmentation fault" in result["message"]


LEAVE_TRACES = "echo so far; touch /tmp/trace; (setsid sleep 600 >/dev/null 2>&1 &); "
HOG = "exec python3 -c 'a = []\nwhile True: a.append(b\"x\" * 2**20)'"
RUNAWAYS = {
    "timeout": ("trap '' TERM INT; while :; do :; done", 3),
    "output_limit": ("yes >&2", 120),
    "out_of_memory": (HOG, 120),
    "process_limit": ("bomb() { bomb | bomb & }; bomb 2>/dev/null; while :; do :; done", 120),
}


@pytest.mark.parametrize("status", RUNAWAYS)
@pytest.mark.runtimes("gvisor", "container")
def test_a_runaway_ends_with_its_status_and_leaves_nothing(execute, runtime, status):
    code, timeout = RUNAWAYS[status]
    result = execute("bash", LEAVE_TRACES + code, timeout=timeout)
    assert outcome(result) == (status, 137, "so far\n"), result["message"]
    assert result["truncated"] == (status == "output_limit")
    assert len(result["stderr"]) <= 2**20

    after = execute("bash", "ls /tmp; pgrep -c 'sleep|yes|python'; pgrep -c bash")
    assert after["stdout"] == "main.sh\n0\n1\n"


def test_the_classic_fork_bomb_is_named_although_its_first_process_ends(execute):
    assert execute("bash", ":(){ :|:& };:", timeout=120)["status"] == "process_limit"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("javascript", "const a = []; for (;;) a.push(new Array(1e6).fill(1));"),
        ("java", "class A { public static void main(String[] s) { var a = new long[1 << 30]; } }"),
    ],
)
def test_a_full_heap_is_out_of_memory_too(execute, language, code):
    assert execute(language, code, timeout=120)["status"] == "out_of_memory"


def test_only_a_small_scratch_folder_can_be_written(execute, runtime):
    code = """
        for folder in / /etc /usr/local/bin /opt/code /home/user /workspace /run /run/lock; do
            touch $folder/a 2>/dev/null && echo wrote to $folder
        done
        sudo -n true 2>/dev/null && echo became root
        echo kept >/tmp/a; cat /tmp/a
        head -c 200M /dev/zero >/tmp/b
    """
    result = execute("bash", code, timeout=120)
    assert outcome(result) == ("runtime_error", 1, "kept\n"), result
    assert "No space left" in result["stderr"]


def test_no_file_of_the_image_is_writable(execute):
    code = "find / -xdev -writable ! -type l ! -path '/tmp*' ! -path '/dev*' 2>/dev/null; echo done"
    assert execute("bash", code, timeout=120, runtime="container")["stdout"] == "done\n"


def test_there_is_no_network(cluster, execute, internet, tmp_path, create_sandbox):
    host = internet.host("files.test")
    host.serve_folder(tmp_path)
    fetch = f"curl -so /dev/null -m 3 -w '%{{http_code}}' http://{host.address}/"
    assert execute("bash", f"{fetch}; timeout 3 getent hosts files.test")["stdout"] == "000"
    assert internet.dns.queries == []
    assert create_sandbox().commands.run(fetch).stdout == "200"


@pytest.mark.sanitize
def test_large_code_and_input_and_binary_output_arrive_exactly(execute):
    code = "import sys; sys.stdout.buffer.write(b'\\xff%d' % len(sys.stdin.buffer.read()))\n#"
    result = execute("python", code.ljust(2**20, "x"), stdin="é\0xxxxx" * 2**20)
    assert base64.b64decode(result["stdout_base64"]) == b"\xff%d" % (8 * 2**20)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"language": "cobol"}, "the languages are: python3, javascript"),
        ({"code": None}, "code"),
        ({"code": "#" * (2**20 + 1)}, "code is longer than 1048576 bytes"),
        ({"stdin": "x" * (8 * 2**20 + 1)}, "stdin is longer than 8388608 bytes"),
        ({"timeout": 301}, "300"),
        ({"timeout": 0}, "timeout"),
        ({"timeot": 5}, "timeot"),
    ],
    ids=["language", "no code", "long code", "long input", "long timeout", "no time", "typo"],
)
def test_a_bad_request_is_refused_by_name(cluster, change, complaint):
    response = cluster.api.post("/v1/execute", json={"language": "py", "code": "1", **change})
    assert response.status_code == 400
    assert response.json()["error"] == "invalid_argument"
    assert complaint in response.json()["message"]


def test_sandboxapi_clients_may_keep_their_key_header(cluster):
    def status(key):
        headers = {"X-RapidAPI-Proxy-Secret": key}
        return cluster.client(None).get("/v1/languages", headers=headers).status_code

    assert (status(cluster.key), status("wrong")) == (200, 401)


@pytest.mark.sanitize
def test_a_hang_up_ends_the_sandbox(cluster):
    body = json.dumps({"language": "bash", "code": "sleep 300", "timeout": 300})
    head = f"POST /v1/execute HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {cluster.key}\r\n"
    with socket.create_connection(("127.0.0.1", cluster.port)) as client:
        client.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        (sandbox_id,) = wait_until(cluster.sandbox_ids, "the execution's sandbox")
        path = f"/sandboxes/{sandbox_id}"
        wait_until(lambda: "sleep" in cluster.api.get(f"{path}/processes").text, "the program")
    wait_until(lambda: not cluster.sandbox_ids(), "the end of the sandbox")

    def end_reason():
        ended = cluster.api.get("/v2/sandboxes?state=ended").json()
        return next((one["endReason"] for one in ended if one["sandboxID"] == sandbox_id), None)

    assert wait_until(end_reason, "its reason") == "killed"


@pytest.fixture
def tools(cluster):
    return Mcp(cluster.api, "/mcp/code")


@pytest.mark.sanitize
def test_the_tools_execute_and_fit_a_model(tools):
    listed = tools.request("tools/list")["result"]["tools"]
    assert {tool["name"] for tool in listed} == {"execute_code", "execute_batch", "list_languages"}
    reply = tools.request("tools/call", name="list_languages", arguments={})["result"]
    assert {one["id"] for one in json.loads(reply["content"][0]["text"])} == set(OLDEST)

    result = tools.call("execute_code", language="sh", code="cat; seq 100000", stdin="first\n")
    assert (result["status"], result["truncated"]) == ("completed", True)
    assert result["stdout"].startswith("first\n1\n")
    assert result["stdout"].endswith("\n100000\n")
    assert len(result["stdout"]) < 32_000
    with pytest.raises(ToolError, match="the languages are"):
        tools.call("execute_code", language="cobol", code="1")


def test_a_read_only_key_sees_only_the_languages(cluster):
    tools = Mcp(cluster.client(cluster.new_key("read-only")["key"]), "/mcp/code")
    listed = tools.request("tools/list")["result"]["tools"]
    assert [tool["name"] for tool in listed] == ["list_languages"]
    with pytest.raises(ToolError, match="scope"):
        tools.call("execute_batch", executions=[{"language": "sh", "code": "true"}])


@pytest.mark.sanitize
def test_a_batch_keeps_its_order_and_survives_bad_members(tools):
    batch = tools.call(
        "execute_batch",
        executions=[
            {"language": "bash", "code": "sleep 1; echo slow"},
            {"language": "cobol", "code": "1"},
            {"language": "bash"},
            "no object",
            {"language": "bash", "code": "exit 3"},
            {"language": "bash", "code": "echo quick"},
        ],
    )
    assert list(map(outcome, batch["results"])) == [
        ("completed", 0, "slow\n"),
        *[("error", -1, "")] * 3,
        ("runtime_error", 3, ""),
        ("completed", 0, "quick\n"),
    ]
    assert (batch["total"], batch["completed"], batch["failed"]) == (6, 2, 4)
    assert "cobol" in batch["results"][1]["message"]


def test_a_batch_runs_four_at_a_time(cluster):
    waiter = {"language": "bash", "code": "until [ -e go ]; do sleep 0.2; done", "timeout": 120}

    def release(count):
        ids = wait_until(lambda: len(ids := cluster.sandbox_ids()) >= count and ids, "the members")
        assert len(ids) == count
        for sandbox_id in ids:
            assert cluster.cli("exec", sandbox_id, "touch /tmp/go").returncode in (0, 125)
        wait_until(lambda: not set(ids) & set(cluster.sandbox_ids()), "their end")

    with ThreadPoolExecutor() as pool:
        reply = pool.submit(
            cluster.api.post, "/v1/execute/batch", json={"executions": [waiter] * 5}
        )
        release(4)
        release(1)
        assert reply.result().json()["completed"] == 5


def test_a_batch_makes_do_with_a_quota_of_one_sandbox(cluster):
    client = cluster.client(cluster.new_tenant())
    name = client.get("/tenant").json()["name"]
    cluster.api.patch(f"/tenants/{name}", json={"quotas": {"running": 1}}).raise_for_status()
    members = [{"language": "bash", "code": f"echo {number}"} for number in range(4)]
    batch = client.post("/v1/execute/batch", json={"executions": members}).json()
    assert [result["stdout"] for result in batch["results"]] == ["0\n", "1\n", "2\n", "3\n"]


@pytest.mark.sanitize
def test_paddock_run_acts_like_the_program(cluster, tmp_path):
    program = tmp_path / "greet.py"
    program.write_text(PROGRAMS["python3"])
    done = cluster.cli("run", str(program), input="Zoë\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, f"{GREETING} Zoë\n", "")

    done = cluster.cli("run", "-l", "sh", "--timeout", "3s", "-", input="echo a; sleep 60")
    assert (done.returncode, done.stdout) == (124, "a\n")
    assert "killed after 3 s" in done.stderr
    assert "typescript" in cluster.cli("languages").stdout


def test_a_missing_template_is_asked_for_by_the_command_that_builds_it(new_cluster, tmp_path):
    for part in ("artifacts", "recipes", "tools"):
        (tmp_path / part).symlink_to(CACHE / part)
    (tmp_path / "templates").mkdir()
    cluster = new_cluster()
    cluster.base_env["PADDOCK_CACHE_DIR"] = str(tmp_path)
    (tmp_path / "templates/base").symlink_to((CACHE / "templates/base").resolve())
    cluster.start()

    def run():
        return cluster.cli("run", "-l", "sh", "-", input="echo ran")

    assert "sudo paddock template build code" in run().stderr
    built = cluster.cli("template", "build", "code")
    assert (built.returncode, built.stdout) == (0, "code\n"), built.stderr
    assert run().stdout == "ran\n"
