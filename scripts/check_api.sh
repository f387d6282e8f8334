#!/usr/bin/env bash
# Type-checks the examples, benchmarks and library tests of release 0.1.0 against today's crates, as a program that
# was written for that release. It fails if an item that they use has gone or has changed its signature.
#
# Their sources are frozen in an archive, so that a checkout needs no history. It was made with:
#
#   git archive a2011f2 examples benches 'crates/*/examples/*' 'crates/*/tests/*' \
#       ':!crates/langoal-cli' ':!*.json' | gzip -9n >scripts/release-0.1.0.tar.gz
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
[[ $CARGO_TARGET_DIR == /* ]] || CARGO_TARGET_DIR=$root/$CARGO_TARGET_DIR
project=$CARGO_TARGET_DIR/release-0.1.0
libraries=(crafter-env fused-nn hier-policy lang-guide langoal plan-verify rssm)

mkdir -p "$project"
tar -xzf scripts/release-0.1.0.tar.gz -C "$project"
cp Cargo.lock "$project"
{
    # The versions are the release's: if a library's public types move on to a new candle, that is a break too.
    cat <<'MANIFEST'
[workspace]

[package]
name = "written-for-0-1-0"
edition = "2024"

[features]
default = ["crafter"]
crafter = []
cuda = []
metal = []

[dev-dependencies]
allocation-counter = "0.8"
candle-core = "0.11.1"
candle-nn = "0.11.1"
candle-transformers = "0.11.1"
clap = { version = "4.5", features = ["derive"] }
crc32fast = "1.4"
criterion = { version = "0.8", default-features = false, features = ["cargo_bench_support"] }
httpdate = "1.0"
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
    printf '\n[[example]]\nname = "random_play"\npath = "crates/crafter-env/examples/random_play.rs"\n'
    printf '\n[[bench]]\nname = "%s"\nharness = false\n' game training
    echo
    sed -n '/^\[profile/,$p' Cargo.toml
} >"$project/Cargo.toml"

cargo check --release --all-targets --keep-going --manifest-path "$project/Cargo.toml"
echo "ok: programs written for 0.1.0 compile"
