"""Python goes on while the module waits for a server."""

import contextlib
import http.server
import os
import signal
import subprocess
import sys
import threading

import pytest

import langoal


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_another_thread_can_answer_while_an_order_is_read():
    class Model(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"choices": [{"message": {"content": "collect drink"}}]}')

    with serving(Model) as url:
        agent = langoal.Agent(llm_model="mock", llm_url=url)
        agent.follow("I am parched")
    assert agent.remaining == 1


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
@pytest.mark.parametrize("call", ["train('crafter', 'run', progress=False)", "Agent(llm_model='some/model')"])
def test_ctrl_c_ends_a_download(tmp_path, call):
    asked, over = threading.Event(), threading.Event()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.set()
            over.wait()

    code = f"import langoal, signal; signal.signal(signal.SIGINT, signal.default_int_handler); langoal.{call}"
    with serving(Hub) as url:
        env = os.environ | {"HF_ENDPOINT": url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        child = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True)
        try:
            assert asked.wait(60)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[1].endswith("KeyboardInterrupt\n")
        finally:
            child.kill()
            over.set()
