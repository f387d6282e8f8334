import subprocess
import sys

import numpy as np


def random_actions(*shape, seed=0):
    return np.random.default_rng(seed).integers(17, size=shape)


def assert_same(ours, theirs, path="the result"):
    """Equal in type, dtype, shape and value, all the way down."""
    assert type(ours) is type(theirs), path
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), path
        for key in ours:
            assert_same(ours[key], theirs[key], f"{path}[{key!r}]")
    elif isinstance(ours, tuple | list) or (isinstance(ours, np.ndarray) and ours.dtype == object):
        for index, (our_item, their_item) in enumerate(zip(ours, theirs, strict=True)):
            assert_same(our_item, their_item, f"{path}[{index}]")
    elif isinstance(ours, np.ndarray):
        assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs), path
    else:
        assert ours == theirs, path


def run_python(code, folder):
    """Runs code in a new interpreter, and returns what it printed to stdout and stderr."""
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout, result.stderr
