"""A run stays in its folder and with its task, and a copied agent with its server."""

import copy
import functools
import http.server
import json
import os
import pickle
import threading

import gymnasium
import pytest

import langoal
from toys import DOMAIN, Corridor, Fixed, train

SECRET = "hush1234"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The working folder, and another that has a run of the same name."""
    home, other = tmp_path / "home", tmp_path / "other"
    train("CartPole-v1", other / "run", 400, {"checkpoint_every": 100})
    home.mkdir()
    monkeypatch.chdir(home)
    return home, other


def test_a_callback_that_changes_the_working_folder_harms_no_other_run(folders):
    home, other = folders
    before = contents(other)
    result = train(Fixed, "run", 400, {"checkpoint_every": 100}, callback=lambda *_: os.chdir(other))
    assert contents(other) == before
    assert langoal.evaluate(home / "run", Fixed) == result


def test_paths_start_from_the_folder_of_the_call_though_the_environment_leaves_it(folders):
    home, other = folders

    def make():
        os.chdir(other)
        return Corridor()

    (home / "rules.toml").write_text('goals = [{ name = "ring bell" }, { name = "open door" }]')
    before = contents(other)
    for steps in [200, 400]:
        os.chdir(home)
        result = train(make, "run", steps, {"domain": "rules.toml"}, agent="llmv-age", deeds=DOMAIN.goals)
    os.chdir(home)
    assert langoal.evaluate("run", make) == result
    os.chdir(home)
    with pytest.warns(UserWarning, match="no render_mode"):
        langoal.watch("run", "episode.gif", make)
    assert (home / "episode.gif").exists()
    assert contents(other) == before


class Tuned(Fixed):
    """Keeps none of its arguments."""

    def __init__(self, gain=1, level="easy", seed=None, api_key=None):
        super().__init__()


def lake(**arguments):
    return lambda: gymnasium.make("FrozenLake-v1", **arguments)


@pytest.mark.parametrize(
    ("first", "same", "other", "words"),
    [
        ("FrozenLake-v1", lake(is_slippery=True), lake(is_slippery=False), r"is_slippery \(was the default, now false"),
        (lake(), lake(render_mode="ansi"), lake(max_episode_steps=7), "TimeLimit.max_episode_steps"),
        (lambda: Tuned(2, seed=1), functools.partial(Tuned, gain=2.0), lambda: Tuned(3), r"gain \(was 2, now 3\)"),
        (Tuned, lambda: Tuned(api_key=SECRET), lambda: Tuned(level="hard"), "level"),
    ],
)
def test_a_run_resumes_only_under_the_same_arguments(tmp_path, first, same, other, words):
    train(first, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=words):
        train(other, tmp_path, 400)
    assert contents(tmp_path) == before
    assert train(same, tmp_path, 400).step >= 400


def test_a_run_stores_its_label_and_no_text_of_its_arguments(tmp_path):
    train(lambda: Tuned(2, SECRET), tmp_path, label="steep")
    assert not any(SECRET.encode() in held for held in contents(tmp_path).values())
    identity = json.loads((tmp_path / "identity.json").read_text())
    assert (identity["label"], set(identity["arguments"])) == ("steep", {"gain", "level"})
    with pytest.raises(ValueError, match='the label "steep"'):
        train(lambda: Tuned(2, SECRET), tmp_path, label="flat")


@pytest.fixture
def servers(monkeypatch):
    """The address of a chat server, and the requests to it. Its path `/other` is the default server."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            requests.append((self.path, self.headers["authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"choices": [{"message": {"content": "collect drink"}}]}')

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/other")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield address, requests
        server.shutdown()


def unpickled(agent):
    return pickle.loads(pickle.dumps(agent))


@pytest.mark.parametrize(
    ("duplicate", "query"), [(copy.copy, f"?key={SECRET}"), (copy.deepcopy, f"?key={SECRET}"), (unpickled, "")]
)
def test_a_copy_asks_the_same_server(servers, duplicate, query):
    address, requests = servers
    duplicate(langoal.Agent(llm_model="mock", llm_url=f"{address}/named{query}")).follow("I am parched")
    assert {path for path, _ in requests} == {f"/named/chat/completions{query}"}


def test_a_pickle_holds_no_secret_and_asks_no_other_server(servers):
    address, requests = servers
    stored = pickle.dumps(langoal.Agent(llm_model="mock", llm_url=f"{address}/named?key={SECRET}"))
    assert SECRET.encode() not in stored
    agent = pickle.loads(stored)
    agent.follow("collect wood")
    with pytest.raises(ValueError, match="holds no llm_url"):
        agent.follow("I am parched")
    assert not requests
