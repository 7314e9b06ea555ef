#!/usr/bin/env bash
# Runs the tests against a throwaway MySQL server. Arguments go to the test binaries.
set -euo pipefail
cd "$(dirname "$0")"

if ! command -v mysqld >/dev/null; then
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/change-event-queue/mysql-9.6
    if [[ ! -e $prefix/installed ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "test.sh needs mysqld on PATH, or micromamba to install it" >&2
            exit 1
        fi
        rm -rf "$prefix"
        micromamba create --quiet --yes --prefix "$prefix" -c conda-forge mysql-server=9.6
        touch "$prefix/installed"
    fi
    mysqld=$prefix/bin/mysqld
fi

cargo test --locked --no-run

scratch=$(mktemp -d)
server=
stop() {
    if [[ -n $server ]]; then
        kill -KILL "$server" 2>/dev/null || true
        wait "$server" 2>/dev/null || true
    fi
    rm -rf "$scratch"
}
trap stop EXIT
trap 'exit 1' HUP INT TERM

give_up() {
    echo "the server did not start:" >&2
    cat "$scratch/log" >&2
    exit 1
}

command=("${mysqld:-mysqld}" --no-defaults --datadir="$scratch/data")
if ((EUID == 0)); then
    command+=(--user=root)
fi
"${command[@]}" --initialize-insecure 2>"$scratch/log" || give_up
"${command[@]}" --skip-networking --mysqlx=OFF --socket="$scratch/socket" \
    --binlog-row-metadata=FULL --sync-binlog=0 --innodb-flush-log-at-trx-commit=0 \
    2>>"$scratch/log" &
server=$!

deadline=$((SECONDS + 120))
until [[ -S $scratch/socket ]] && grep -q 'ready for connections' "$scratch/log"; do
    kill -0 "$server" 2>/dev/null && ((SECONDS < deadline)) || give_up
    sleep 0.1
done

# One at a time, because some tests change the server's settings or purge its binlog.
MYSQL_CDC_TEST_SOCKET=$scratch/socket cargo test --locked -- --test-threads=1 "$@"
