# shellcheck shell=bash
# What the benchmarks share. Sourcing it moves into a scratch folder that is removed at the end.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${FABTRACE_TEST_BUILD:-$root/target/release}
# shellcheck disable=SC2034
fabtrace=$build/fabtrace library=$build/libfabtrace.so
# shellcheck disable=SC2034
stacks=${FABTRACE_STACKS:-${XDG_CACHE_HOME:-$HOME/.cache}/fabtrace-stacks}
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
unset DEBUGINFOD_URLS

# usage: isolate "$@"   Starts the script again under scripts/isolated, unless it is there already.
script=$(realpath "$0")
isolate() {
    [[ ${BENCH_ISOLATED-} ]] && return
    BENCH_ISOLATED=1 "$root/scripts/isolated" timeout 3600 "$script" "$@"
    exit
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# Isolated jobs share process ids, and Open MPI names its folder in /tmp after one.
export TMPDIR=$work

# Prints the median of the numbers on its input.
median() { sort -g | awk '{ all[NR] = $1 } END { print (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'; }

ratio() { awk "BEGIN { printf \"%.2f\", $1 / $2 }"; }

# usage: milliseconds COMMAND...
milliseconds() {
    local start=${EPOCHREALTIME/[.,]/}
    "$@" >/dev/null
    awk "BEGIN { print (${EPOCHREALTIME/[.,]/} - $start) / 1000 }"
}

# usage: dump FILE COMMAND...   Keeps the core of COMMAND as FILE.
dump() {
    (prlimit --core=unlimited "${@:2}" || true) >log 2>&1
    compgen -G 'core*' >/dev/null || { echo "no core: set kernel.core_pattern=core" >&2; exit 1; }
    mv core* "$1"
}

# usage: paired COUNT PEER OURS
# Each of the two is a command line that prints one figure. They take turns at going first. Prints the
# peer's median, ours, and the median of the ratios.
paired() {
    local round peer ours
    for ((round = 0; round < $1; round++)); do
        if ((round % 2)); then peer=$(eval "$2") ours=$(eval "$3"); else ours=$(eval "$3") peer=$(eval "$2"); fi
        echo "$peer $ours"
    done >pairs
    printf '%.4g %.4g %.3f\n' "$(cut -d ' ' -f 1 pairs | median)" "$(cut -d ' ' -f 2 pairs | median)" \
        "$(awk '{ print $2 / $1 }' pairs | median)"
}
