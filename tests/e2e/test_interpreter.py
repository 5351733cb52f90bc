"""The template code-interpreter-v1, through E2B's published code-interpreter SDKs."""

import base64
import json

import pytest
from e2b import SandboxException, TimeoutException
from e2b_code_interpreter import Sandbox

from harness import run_js, wait_until

PLOT = """
import matplotlib.pyplot as plt
plt.plot([1, 2, 3], [4, 5, 7], label="growth")
plt.title("Größe")
plt.show()
"""


@pytest.fixture
def interpreter(cluster, request):
    taken = "runtime" in request.fixturenames
    chosen = {"paddock.runtime": request.getfixturevalue("runtime")} if taken else {}
    return Sandbox.create(metadata=chosen, envs={"OF_SANDBOX": "set"})


def printed(execution):
    assert not execution.error, execution.error
    return "".join(execution.logs.stdout)


@pytest.mark.sanitize
@pytest.mark.runtimes("gvisor", "container")  # an emulated kernel takes minutes to start
def test_variables_last_and_an_error_has_its_traceback(interpreter, runtime):
    interpreter.run_code("x = 41\ndef fail(): return x / 0")
    assert interpreter.run_code("x + 1").text == "42"

    error = interpreter.run_code("fail()").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "return x / 0" in error.traceback
    assert interpreter.run_code("x").text == "41"


def test_output_streams_while_the_cell_runs(interpreter):
    code = """
import os, sys, time
print("wärten", flush=True)
while not os.path.exists("/tmp/heard"): time.sleep(0.05)
print("done", file=sys.stderr)
"""
    heard = []

    def answer(message):
        heard.append(message.line)
        interpreter.files.write("/tmp/heard", "")

    execution = interpreter.run_code(code, on_stdout=answer)
    assert ("".join(heard), "".join(execution.logs.stderr)) == ("wärten\n", "done\n")


def test_a_plot_and_a_data_frame_come_in_their_formats(interpreter):
    (plot,) = interpreter.run_code(PLOT).results
    assert base64.b64decode(plot.png).startswith(b"\x89PNG\r\n")
    assert (plot.chart.type, plot.chart.title) == ("line", "Größe")
    assert plot.chart.elements[0].points == [(1, 4), (2, 5), (3, 7)]
    (bars,) = interpreter.run_code("plt.bar(['a', 'b'], [1, 2]); plt.show()").results
    assert [(bar.label, bar.value) for bar in bars.chart.elements] == [("a", 1), ("b", 2)]

    code = "import pandas\npandas.DataFrame({'n': [1, 2], 's': ['é', None]})"
    (frame,) = interpreter.run_code(code).results
    assert frame.data == {"n": [1, 2], "s": ["é", None]}
    assert "<table" in frame.html


@pytest.mark.sanitize
def test_a_hang_up_or_timeout_interrupts_the_cell_and_keeps_the_variables(interpreter):
    def hang_up(_message):
        raise InterruptedError

    endless = "x = 2; print('begun', flush=True)\nwhile True: pass"
    with pytest.raises(InterruptedError):
        interpreter.run_code(endless, on_stdout=hang_up)
    assert interpreter.run_code("x").text == "2"
    with pytest.raises(TimeoutException):
        interpreter.run_code(endless, timeout=2)
    assert interpreter.run_code("x").text == "2"


def test_fresh_sandboxes_have_their_own_random_numbers(cluster):
    code = "import random, numpy\n[random.random(), float(numpy.random.random())]"
    first, second = (json.loads(Sandbox.create().run_code(code).text) for _ in range(2))
    assert len({*first, *second}) == 4


def test_javascript_typescript_and_bash_keep_their_state(interpreter):
    def run(language, code, **options):
        return interpreter.run_code(code, language=language, **options)

    run("js", "import path from 'node:path'\nconst n = await Promise.resolve(6)")
    assert run("javascript", "path.basename(`/a/${n * 7}`)").text == "42"
    assert run("js", "null.a").error.name == "TypeError"
    with pytest.raises(TimeoutException):
        run("js", "for (;;);", timeout=2)
    assert printed(run("js", "console.log(n)")) == "6\n"
    assert printed(run("ts", "const m: number = 2; console.log(m * 2)")) == "4\n"

    run("bash", "greeting=héllo")
    assert printed(run("bash", "echo $greeting")) == "héllo\n"
    assert run("bash", "(exit 3)").error.value == "3"

    for language, code in {
        "python": "import os; print(os.environ['OF_SANDBOX'], os.getenv('OF_CELL', 'unset'))",
        "js": "console.log(process.env.OF_SANDBOX, process.env.OF_CELL ?? 'unset')",
        "bash": 'echo "$OF_SANDBOX ${OF_CELL-unset}"',
    }.items():
        assert printed(run(language, code, envs={"OF_CELL": "'$é\""})) == "set '$é\"\n"
        assert printed(run(language, code)) == "set unset\n"


@pytest.mark.sanitize
def test_contexts_are_apart_and_can_be_restarted_and_removed(interpreter):
    context = interpreter.create_code_context(cwd="/tmp")
    assert interpreter.run_code("import os; x = 1; os.getcwd()", context=context).text == "/tmp"
    assert interpreter.run_code("x").error.name == "NameError"
    assert context.id in [one.id for one in interpreter.list_code_contexts()]

    interpreter.restart_code_context(context)
    assert interpreter.run_code("x", context=context).error.name == "NameError"
    interpreter.remove_code_context(context)
    assert context.id not in [one.id for one in interpreter.list_code_contexts()]
    with pytest.raises(SandboxException, match="no kernel for the language 'cobol'"):
        interpreter.run_code("1", language="cobol")


def test_a_dead_kernel_or_server_is_reported_and_replaced(interpreter):
    assert interpreter.run_code("import os; os._exit(3)").error.name == "KernelDied"
    death = interpreter.run_code("import os, time; os.kill(os.getppid(), 9); time.sleep(60)").error
    assert death.name == "InterpreterDied"
    assert interpreter.run_code("1 + 1").text == "2"


def test_variables_survive_a_pause(interpreter):
    interpreter.run_code("x = 5")
    interpreter.pause()
    assert interpreter.connect().run_code("x").text == "5"


@pytest.mark.sanitize
def test_the_port_is_no_preview_and_every_call_is_audited(cluster, interpreter):
    sandbox_id = interpreter.sandbox_id
    stranger = cluster.client(None)
    cell = {"code": "open('/tmp/ran', 'w')"}
    by_header = {"E2b-Sandbox-Id": sandbox_id, "E2b-Sandbox-Port": "49999"}
    for headers in (by_header, {"Host": interpreter.get_host(49999)}):
        for token in ({}, {"X-Access-Token": "wrong"}):
            assert stranger.post("/execute", json=cell, headers=headers | token).status_code == 401
    assert stranger.get("/contexts", headers=by_header).status_code == 200
    assert stranger.post("/contexts/..%2Fexecute/restart", headers=by_header).status_code == 404
    assert not interpreter.files.exists("/tmp/ran")
    assert cluster.api.put(f"/sandboxes/{sandbox_id}/ports/49999", json={}).status_code == 400
    interpreter.run_code("1")

    def actions():
        return {row["action"] for row in cluster.api.get(f"/sandboxes/{sandbox_id}/audit").json()}

    wait_until(lambda: {"interpreter.execute", "interpreter.context.list"} <= actions(), "the rows")


def test_another_template_says_which_one_has_the_interpreter(cluster):
    with pytest.raises(SandboxException, match="template code-interpreter-v1"):
        Sandbox.create("base").run_code("1")


def test_the_javascript_sdk(cluster):
    run_js("interpreter.test.js", cluster.env)


def test_without_public_traffic_the_contexts_are_closed_to_strangers(cluster):
    interpreter = Sandbox.create(network={"allow_public_traffic": False})
    headers = {"Host": interpreter.get_host(49999)}
    assert cluster.client(None).get("/contexts", headers=headers).status_code == 401
    assert interpreter.run_code("1", context=interpreter.create_code_context()).text == "1"
