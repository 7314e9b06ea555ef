# Shared by the scripts in this folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly FEATURES=async,metrics,serde,tracing
readonly CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/change-event-queue

step() { printf '\n== %s (at %s s)\n' "$*" "$SECONDS"; }

# Installs conda-forge packages into $CACHE/$1, once.
conda_env() {
    local -r prefix=$CACHE/$1
    shift
    [[ $(cat "$prefix/.packages" 2>/dev/null) == "$*" ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is needed to install: $*" >&2
        return 1
    fi
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >&2
    echo "$*" >"$prefix/.packages"
}

# Copies the working tree, without build output, into the empty folder $1.
copy_tree() {
    git ls-files -z --cached --others --exclude-standard |
        tar --null --ignore-failed-read --files-from=- --create --file=- | tar --extract --file=- -C "$1"
}
