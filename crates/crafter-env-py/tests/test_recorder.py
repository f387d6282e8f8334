"""`Recorder`. `test_reference.py` compares its files with the reference's."""

import sys

import imageio
import pytest

from crafter_env import Env, Recorder


def test_each_episode_is_written_once_and_replaces_no_other(tmp_path):
    env = Recorder(Env(seed=0, length=2), tmp_path / "new/folder", save_video=False)
    for _ in range(5):
        env.reset()
        assert [env.step(0)[2] for _ in range(3)] == [False, True, True]
    assert len(list(tmp_path.rglob("*-ach0-len2.npz"))) == 5
    assert (tmp_path / "new/folder/stats.jsonl").read_text().count("\n") == 5


def test_episodes_stay_in_their_folder_when_the_working_folder_changes(tmp_path, monkeypatch):
    (tmp_path / "other/logs").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    env = Recorder(Env(length=1), "logs", save_video=False, save_episode=False)
    monkeypatch.chdir("other")
    env.reset()
    env.step(0)
    assert list(tmp_path.rglob("stats.jsonl")) == [tmp_path / "logs/stats.jsonl"]


def test_without_a_directory_it_only_plays():
    env = Recorder(Env(length=1), None)
    env.reset()
    assert env.step(0)[2] and env.action_space.n == 17


# imageio's reader leaves ffmpeg's pipes to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_video_has_every_frame(tmp_path):
    env = Recorder(Env(seed=0, length=3), tmp_path, video_size=(144, 144))
    env.reset()
    for _ in range(3):
        env.step(1)
    assert [frame.shape for frame in imageio.mimread(*tmp_path.glob("*.mp4"))] == [(144, 144, 3)] * 4


def test_a_missing_video_writer_is_named_before_any_play(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(ModuleNotFoundError, match="save_video=False"):
        Recorder(Env(), tmp_path)
