#!/usr/bin/env bash
# Holds today's public API to every release. The release's examples, benchmarks and library tests are type-checked
# against today's crates, as programs that were written for it, and its Python modules are compared with today's.
#
# Their sources are frozen in scripts/releases, so that a checkout needs no history. To add a release:
#
#   git archive COMMIT examples benches 'crates/*/examples/*' 'crates/*/tests/*.rs' 'crates/*/tests/*.tsv' \
#       'crates/*-py/python/*' ':!crates/langoal-cli/tests' | gzip -9n >scripts/releases/COMMIT.tar.gz
#
# It runs in the environment that .ci/run makes.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
[[ $CARGO_TARGET_DIR == /* ]] || CARGO_TARGET_DIR=$root/$CARGO_TARGET_DIR
libraries=(crafter-env fused-nn hier-policy lang-guide langoal plan-verify rssm)

# Prints the manifest of the package of the release $1, whose sources are in the folder $2.
manifest() {
    # The versions are the release's: if a library's public types move on to a new candle, that is a break too.
    cat <<MANIFEST
[workspace]

[package]
name = "written-for-$1"
edition = "2024"

[features]
default = ["crafter", "guide", "hub", "pddl"]
crafter = []
cuda = []
guide = []
hub = []
metal = []
pddl = []

[lints.rust]
deprecated = "allow"

[dev-dependencies]
allocation-counter = "0.8"
candle-core = "0.11.1"
candle-nn = "0.11.1"
candle-transformers = "0.11.1"
clap = { version = "4.5", features = ["derive"] }
crc32fast = "1.4"
criterion = { version = "0.8", default-features = false, features = ["cargo_bench_support"] }
httpdate = "1.0"
mimalloc = "3.7"
ndarray = "0.17"
png = "0.18"
postcard = { version = "1.1", default-features = false, features = ["use-std"] }
proptest = { version = "1.6", default-features = false, features = ["std"] }
rand = "0.9"
rand_pcg = "0.9"
rayon = "1.10"
serde = { version = "1.0", features = ["derive"] }
serde_json = "1.0"
tempfile = "3.20"
tokenizers = { version = "0.23", default-features = false }
toml = "1.0"
MANIFEST
    # With the program among them, other crates get the workspace's features, and clippy's checks of them are reused.
    for crate in "${libraries[@]}" langoal-cli; do
        echo "$crate = { path = '$root/crates/$crate' }"
    done
    for crate in "${libraries[@]}"; do
        printf '\n[[test]]\nname = "%s"\npath = "crates/%s/tests/%s/main.rs"\n' "$crate" "$crate" "${crate//-/_}"
    done
    for example in "$2"/crates/*/examples/*.rs; do
        printf '\n[[example]]\nname = "%s"\npath = "%s"\n' "$(basename "$example" .rs)" "$example"
    done
    printf '\n[[bench]]\nname = "%s"\nharness = false\n' game training
    echo
    sed -n '/^\[profile/,$p' Cargo.toml
}

for archive in scripts/releases/*.tar.gz; do
    release=$(basename "$archive" .tar.gz)
    project=$CARGO_TARGET_DIR/release-$release
    mkdir -p "$project"
    tar -xzf "$archive" -C "$project"
    cp Cargo.lock "$project"
    manifest "$release" "$project" >"$project/Cargo.toml"
    cargo check --quiet --release --all-targets --keep-going --manifest-path "$project/Cargo.toml"
    "$CARGO_TARGET_DIR/venv/bin/python" scripts/check_python_api.py "$project" "$root"
    echo "ok: programs written for $release still fit"
done
