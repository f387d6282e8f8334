#!/usr/bin/env bash
# Uses the crates as another project does, from `cargo package` output and from a git URL.
#
#   scripts/check_packages.sh [package] [git]
#
# For each library, a project outside the checkout depends on it and type-checks the example in its README. Then
# `cargo install` must give a program that trains. The checkout's Cargo.lock and target folder are reused.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
[[ $CARGO_TARGET_DIR == /* ]] || CARGO_TARGET_DIR=$root/$CARGO_TARGET_DIR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

libraries=(crafter-env plan-verify fused-nn obs-space grid-world rssm hier-policy lang-guide langoal)
workspace_value() { sed -n "s/^$1 = \"\(.*\)\"$/\1/p" "$root/Cargo.toml"; }
version=$(workspace_value version)

fail() {
    echo "error: $*" >&2
    exit 1
}

# Each of these two lays out the crates under $place, and sets $source to what a manifest says to get one.
from_package() {
    cargo package --quiet --workspace --exclude langoal-workspace --exclude '*-py' --no-verify --allow-dirty \
        --target-dir "$place"
    mkdir "$place/.cargo"
    # Every project under this folder gets the packages in place of a registry's.
    echo '[patch.crates-io]' >"$place/.cargo/config.toml"
    for crate in "${libraries[@]}" langoal-cli; do
        tar -xzf "$place/package/$crate-$version.crate" -C "$place"
        [[ -s $place/$crate-$version/README.md ]] || fail "$crate is packaged without its README"
        cmp -s LICENSE "$place/$crate-$version/LICENSE" || fail "$crate is packaged without the licence"
    done
    for crate in "${libraries[@]}"; do
        echo "$crate = { path = '$place/$crate-$version' }" >>"$place/.cargo/config.toml"
    done
    source="'=$version'"
    # The package's own Cargo.lock expects the other crates in a registry.
    (cd "$place/langoal-cli-$version" && cargo update --quiet --workspace)
    program=(--path "$place/langoal-cli-$version")
}

from_git() {
    git init --quiet "$place/repository"
    git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -x -C "$place/repository"
    git -C "$place/repository" add --all
    git -C "$place/repository" -c user.name=check -c user.email=check@example.invalid commit --quiet -m "The working tree"
    source="{ git = 'file://$place/repository' }"
    program=(--git "file://$place/repository" langoal-cli)
}

check_library() {
    local crate=$1 project=$place/uses-$1 example
    # As rustdoc reads it: `# ` only hides a line.
    example=$(awk '/^```rust/ { inside = 1; next } inside && /^```/ { exit } inside' "crates/$crate/README.md" | sed 's/^# //')
    [[ -n $example ]] || fail "the README of $crate has no example"
    mkdir -p "$project/src"
    if [[ $example == *'fn main('* ]]; then
        echo "$example"
    else
        printf 'fn main() -> Result<(), impl std::fmt::Debug> {\n%s\n}\n' "$example"
    fi >"$project/src/main.rs"
    {
        printf '[package]\nname = "uses-%s"\nedition = "2024"\n\n[dependencies]\n' "$crate"
        for used in "${libraries[@]}"; do
            if [[ $example == *"use ${used//-/_}::"* ]]; then echo "$used = $source"; fi
        done
        if [[ $example == *candle_core::* ]]; then echo "candle-core = '$(workspace_value candle-core)'"; fi
    } >"$project/Cargo.toml"
    grep -q "^$crate = " "$project/Cargo.toml" || fail "the example of $crate does not use it"
    cp Cargo.lock "$project"
    (cd "$project" && cargo check --quiet --release)

    if [[ $crate == crafter-env || $crate == plan-verify ]]; then
        (cd "$project" && cargo tree --quiet --prefix none --target all) >"$project/tree"
        if grep -E '^(candle|ureq|reqwest|hyper|http|hf-hub|rustls|curl)' "$project/tree"; then
            fail "$crate pulls in candle or HTTP"
        fi
    fi
}

check_program() (
    cd "$place"
    cargo install --quiet --locked --root installed "${program[@]}"
    installed/bin/langoal train --out run --agent dreamer --config "$root/crates/langoal-cli/tests/langoal_cli/tiny.toml" \
        >trained 2>&1 || fail "the installed program cannot train: $(cat trained)"
    installed/bin/langoal eval run --json | cmp - run/final.json
    installed/bin/langoal watch run --out run.gif --steps 5
    installed/bin/langoal report run --html run.html >/dev/null
)

(($#)) || set -- package git
for way in "$@"; do
    [[ $way == package || $way == git ]] || fail "expected package or git, not $way"
    place=$scratch/$way
    mkdir "$place"
    "from_$way"
    for crate in "${libraries[@]}"; do
        check_library "$crate"
        echo "ok: $crate from $way"
    done
    check_program
    echo "ok: cargo install from $way"
done
