#!/usr/bin/env bash
# Holds a GPU's results to the CPU's, and times an update of the presets `paper` and `dreamer` there, on Crafter.
#
#   scripts/gpu.sh [cuda|metal] [OPTION...]
#
# Further options go to `langoal train`, such as `--set language.encoder=FOLDER` on a machine without a network.
#
# The build needs `nvcc`, and `CUDA_COMPUTE_CAP` (90 for an H100) on a machine with no GPU. conda-forge's CUDA 13.0
# serves: install `cuda-nvcc`, `cuda-cudart-dev`, `cuda-driver-dev`, `cuda-nvrtc-dev`, `libcublas-dev` and
# `libcurand-dev`. Set `CUDA_ROOT` to the environment's `targets/x86_64-linux`, and put its `lib` and `lib/stubs` in
# `LIBRARY_PATH`.
set -euo pipefail
cd "$(dirname "$0")/.."
device=${1:-cuda}
options=("${@:2}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

langoal() {
    cargo run --quiet --release --features "$device" --bin langoal -- "$@"
}

# The tests would use the CPU if they could not open the device, so that must fail here.
langoal train --dry-run --agent ppo --device "$device" >/dev/null
cargo test --release --features "$device" --test fused_nn
cargo test --release --features "$device" --test langoal devices

# Prints the milliseconds of a run of 1,024 steps with the arguments given.
milliseconds() {
    local TIMEFORMAT=%3R
    rm -rf "$scratch/run"
    { time langoal train --out "$scratch/run" --device "$device" --steps 1024 --set eval.episodes=1 "$@" \
        ${options[@]+"${options[@]}"} >/dev/null 2>&3; } 3>&2 2>&1 | tr -d .,
}

# Two runs differ only in their number of updates, so start-up, play and saving cancel out.
# The arguments are a preset, an agent, the steps in its batch, and the updates to time.
time_update() {
    local short long
    short=$(milliseconds --preset "$1" --agent "$2" --set "train.ratio=$((8 * $3 / 1024))")
    long=$(milliseconds --preset "$1" --agent "$2" --set "train.ratio=$(((8 + $4) * $3 / 1024))")
    echo "preset $1, agent $2: $(((10#$long - 10#$short) / $4)) ms an update, over $4 updates"
}

time_update paper langoal 1024 40
time_update dreamer dreamer 256 200
