"""`VectorEnv`, mostly beside Gymnasium's `SyncVectorEnv`."""

import copy
import os
import pickle
import re
import sys
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.vector import AutoresetMode

from crafter_env import VectorEnv
from helpers import assert_same, random_actions, run_python


def native_and_sync(name, mode=AutoresetMode.NEXT_STEP, num_threads=2, **options):
    native = gymnasium.make_vec(name, 3, autoreset_mode=mode, num_threads=num_threads, **options)
    sync = gymnasium.make_vec(name, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert isinstance(native, VectorEnv)
    return native, sync


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("name", "num_threads", "reward"),
    [("Crafter-v1", 2, True), ("CrafterSymbolic-v1", 1, False), ("CrafterText-v1", 3, True)],
)
def test_it_returns_what_sync_vector_env_does(name, num_threads, reward, mode):
    native, sync = native_and_sync(name, mode, num_threads, length=170, reward=reward)
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    assert native.metadata["autoreset_mode"] is mode
    assert_same(native.reset(seed=1), sync.reset(seed=1))
    deaths = time_limits = 0
    for actions in random_actions(360, 3):
        _, _, terminated, truncated, _ = result = native.step(actions)
        assert_same(result, sync.step(actions))
        deaths += terminated.sum()
        time_limits += truncated.sum()
        ended = terminated | truncated
        if mode is AutoresetMode.DISABLED and ended.any():
            assert_same(native.reset(options={"reset_mask": ended}), sync.reset(options={"reset_mask": ended}))
    assert deaths and time_limits


def test_seeds_may_be_given_one_by_one():
    native, sync = native_and_sync("Crafter-v1", render_mode="rgb_array", render_size=18)
    for seed in [[5, 5, 2**64 - 1], [None, 0, None], None]:
        assert_same(native.reset(seed=seed), sync.reset(seed=seed))
    assert_same(native.render(), sync.render())


def test_games_without_a_seed_play_different_worlds():
    worlds = [world.tobytes() for _ in range(2) for world in VectorEnv(3).reset()[1]["semantic"]]
    assert len(set(worlds)) == 6


def test_gymnasium_s_wrappers_read_its_episodes():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(VectorEnv(2, length=3))
    envs = gymnasium.wrappers.vector.DictInfoToList(envs)
    envs.reset(seed=0)
    infos = [envs.step([0, 0])[4] for _ in range(7)]
    assert [step for step, info in enumerate(infos) if "episode" in info[1]] == [2, 6]
    assert infos[6][1]["episode"]["l"] == 3
    assert infos[6][1]["inventory"]["health"] == 9


def test_results_are_not_overwritten_by_later_steps():
    envs = VectorEnv(2, length=2, autoreset_mode="SameStep")
    results = [envs.reset(seed=0)]
    copies = copy.deepcopy(results)
    for actions in random_actions(5, 2):
        results.append(envs.step(actions))
        copies.append(copy.deepcopy(results[-1]))
    envs.reset()
    assert_same(results, copies)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_made_at_an_episode_s_end_has_the_same_future(clone):
    envs = VectorEnv(3, num_threads=2, length=5)
    envs.reset()
    for actions in random_actions(5, 3):
        envs.step(actions)
    twin = clone(envs)
    for actions in random_actions(20, 3):
        assert_same(twin.step(actions), envs.step(actions))


def test_other_threads_run_during_a_step():
    # NumPy releases the GIL too, around larger arrays. So the arrays are small, and the native step is called directly.
    envs = VectorEnv(4, num_threads=1, area=256, length=1)
    envs.reset(seed=0)
    actions = np.zeros(4, np.uintp)
    stepping = False
    seen = []
    go = threading.Event()

    def watch():
        go.wait()
        seen.append(stepping)

    # With this interval Python never takes the GIL from a thread, so the watcher runs only if a step releases it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        watcher = threading.Thread(target=watch)
        watcher.start()
        go.set()
        stepping = True
        for _ in range(200):
            if not seen:
                envs._batch.step(actions, None)
        stepping = False
        watcher.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == [True]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_step_it(tmp_path):
    code = """
import os, signal, zlib, crafter_env
envs = crafter_env.VectorEnv(4, num_threads=2)
envs.reset(seed=0)
if os.fork():
    os.wait()
signal.alarm(60)
print(zlib.crc32(envs.step([1, 2, 3, 4])[0]))
"""
    child, parent = run_python(code, tmp_path)[0].split()
    assert child == parent


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, ">i2"])
def test_actions_may_have_any_integer_dtype_and_stride(dtype):
    envs = VectorEnv(2)
    envs.reset(seed=0)
    assert_same(copy.deepcopy(envs).step(np.array([1, 0, 4], dtype)[::2]), envs.step([1, 4]))


@pytest.mark.parametrize(
    ("actions", "error", "message"),
    [
        ([1, 17], ValueError, "actions[1] is 17, but it must be from 0 to 16"),
        ([-1, 1], ValueError, "actions[0] is -1"),
        ([1], ValueError, "actions has the shape (1,), but it must be (2,)"),
        ([[1], [1]], ValueError, "actions has the shape (2, 1)"),
        (1, ValueError, "actions has the shape ()"),
        (np.ones(2, np.float32), TypeError, "actions has the dtype float32"),
        ([True, False], TypeError, "actions has the dtype bool"),
    ],
)
def test_wrong_actions_are_named_and_move_no_game(actions, error, message):
    envs = VectorEnv(2)
    envs.reset(seed=0)
    twin = copy.deepcopy(envs)
    with pytest.raises(error, match=re.escape(message)):
        envs.step(actions)
    assert_same(envs.step([2, 2]), twin.step([2, 2]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_envs": 0}, "num_envs is 0"),
        ({"num_envs": 10**9}, "num_envs is 1000000000"),
        ({"num_threads": 0}, "num_threads is 0"),
        ({"autoreset_mode": "same"}, "autoreset_mode is 'same', but it must be one of ['NextStep'"),
        ({"num_envs": 65_536, "area": 128}, "the height of area is 1073741824"),
        ({"num_envs": 65_536, "size": 128}, "the height of size is 1073741824"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        VectorEnv(**options)


def test_wrong_resets_and_steps_out_of_turn_are_named():
    envs = VectorEnv(2, length=1, autoreset_mode="Disabled")
    with pytest.raises(ResetNeeded, match="before step"):
        envs.step([0, 0])
    with pytest.raises(ResetNeeded, match="first reset"):
        envs.reset(options={"reset_mask": [True, False]})
    with pytest.raises(ValueError, match=re.escape("seed has the shape (3,)")):
        envs.reset(seed=[1, 2, 3])
    with pytest.raises(TypeError, match="reset_mask has the dtype int"):
        envs.reset(options={"reset_mask": [0, 1]})
    envs.reset()
    envs.step([0, 0])
    envs.reset(options={"reset_mask": [True, False]})
    with pytest.raises(ResetNeeded, match=re.escape("games [1] have ended")):
        envs.step([0, 0])
    envs.close()
    with pytest.raises(ClosedEnvironmentError):
        envs.reset()


@pytest.mark.parametrize(
    "options", [{"max_episode_steps": 9}, {"max_episode_steps": 9, "length": 5}, {"max_episode_steps": -1}]
)
def test_make_s_arguments_mean_what_they_do_for_sync_vector_env(options):
    # The first player makes lava, and walks into it at the ninth step.
    lava = {"collect": {"grass": {"leaves": "lava"}}}
    native, sync = native_and_sync("CrafterSymbolic-v1", disable_env_checker=True, rules=lava, **options)
    assert_same(native.reset(seed=0), sync.reset(seed=0))
    for step, actions in enumerate([[0, 0, 0]] * 7 + [[5, 0, 0], [4, 0, 0]] + [[0, 0, 0]] * 12, 1):
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        if step == 9 and options == {"max_episode_steps": 9}:
            assert result[2].tolist() == [True, False, False] and result[3].all()


@pytest.mark.parametrize("context", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_text_passes_through_async_vector_env(context):
    native = gymnasium.make_vec("CrafterText-v1", 2)
    workers = gymnasium.make_vec("CrafterText-v1", 2, "async", vector_kwargs={"context": context})
    assert_same(workers.reset(seed=0)[0], native.reset(seed=0)[0])
    for actions in random_actions(10, 2):
        assert_same(workers.step(actions)[0], native.step(actions)[0])
    workers.close()


def test_an_unknown_option_of_reset_is_an_error():
    for env in [VectorEnv(2), gymnasium.make("Crafter-v1")]:
        with pytest.raises(ValueError, match=re.escape("reset() got the options ['inventory']")):
            env.reset(options={"inventory": {"wood": 9}})
