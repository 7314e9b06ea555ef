#!/usr/bin/env bash
# Runs cargo on this package, with both releases exported from the repository's history.
# For example: released/cargo.sh run --release -- 512 lane
set -euo pipefail
cd "$(dirname "$0")"

# Exports the commit $2 as the package $1.
export_release() {
    local -r name=$1 commit=$2 copy=../target/$1
    [ ! -e "$copy/$commit" ] || return 0
    if ! git cat-file -e "$commit^{commit}"; then
        echo "This needs a clone whose history has the released commit $commit." >&2
        exit 1
    fi
    rm -rf "$copy"
    mkdir -p "$copy"
    git -C ../../.. archive "$commit" | tar -x -m -C "$copy"
    # One lock file cannot hold two packages of the same name and version.
    sed -i "s/^name = \"change-event-queue\"/name = \"$name\"/" "$copy/Cargo.toml"
    touch "$copy/$commit"
}

export_release first-release 8a0672c2ad412901643b8288de0017c3d563ceb2
export_release second-release 2df95734e34a014cd00dfe8589e98770028a4c74

# Cargo keeps the versions that the rest of the comparison has locked, and adds what is missing.
[ Cargo.lock -nt ../Cargo.lock ] || cp ../Cargo.lock .
CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-../target} exec cargo "$@"
