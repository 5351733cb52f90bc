"""A stand-in for the model APIs that Claude Code and Codex talk to.

To a prompt that holds `RUN<command>` it answers with a call of the agent's shell tool, and to
anything else, such as that call's result, with a few words.
"""

import json
import re
from http.server import BaseHTTPRequestHandler

ANSWER = "All done here."


def wanted_command(items):
    """The command in the latest prompt, unless it was run already."""
    for item in reversed(items):
        text = json.dumps(item)
        if "tool_result" in text or "call_output" in text:
            return None
        if found := re.findall(r"RUN<(.*?)>\.", text):
            return json.loads(f'"{found[-1]}"')
    return None


def messages_events(request, number):
    command = wanted_command(request["messages"]) if request.get("tools") else None
    if command:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    stop = {"stop_reason": "tool_use" if command else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"model": request["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses_events(request, number):
    if command := wanted_command(request["input"]):
        arguments = json.dumps({"cmd": command, "yield_time_ms": 30000})
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command"}
        item["arguments"] = arguments
    else:
        content = [{"type": "output_text", "text": ANSWER}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def model_handler(requests, gate):
    """Notes each request's headers and body in `requests`, and answers while `gate` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            route = self.path.partition("?")[0]
            events = {"/v1/messages": messages_events, "/v1/responses": responses_events}.get(route)
            if not events:
                self.send_error(404)
                return
            requests.append((self.headers, body.decode()))
            gate.wait()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events(json.loads(body), len(requests)):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

        def do_GET(self):
            self.protocol_version = "HTTP/1.1"
            self.send_error(426)  # which makes Codex give up on WebSockets at once

        def log_message(self, *_):
            pass

    return Handler
