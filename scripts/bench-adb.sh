#!/usr/bin/env bash
# Runs a matrix of benchmarks on every attached Android phone. A result that is there already is
# not measured again, so run it again to go on after an interruption.
set -euo pipefail

usage() {
    cat >&2 <<'USAGE'
usage: ./x bench --adb [OPTIONS] [MODEL.gguf...]
  --results DIR       where results go [default: target/phones]
  --engines LIST      [default: candle,llama]
  --threads LIST      [default: 2,4]
  --benchmarks LIST   [default: cycles,compare,turn,resume,sustained]
  --pairs N           [default: 5]
  --cool-down S       seconds of rest before each run [default: 30]
  --seconds S         the length of `sustained` [default: 300]
  --program FILE      an arm64 agentlib-bench [default: build one for each phone's CPU]
USAGE
    exit 2
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/install.sh
source "$root/scripts/install.sh"

remote=/data/local/tmp/agentlib
results=$root/target/phones engines=candle,llama threads=2,4 benchmarks=cycles,compare,turn,resume,sustained
pairs=5 cool_down=30 seconds=300 program='' models=() failures=0
while (($#)); do
    case $1 in
    --results | --engines | --threads | --benchmarks | --pairs | --cool-down | --seconds | --program)
        (($# > 1)) || usage
        name=${1#--}
        printf -v "${name//-/_}" %s "$2"
        shift
        ;;
    -*) usage ;;
    *) models+=("$1") ;;
    esac
    shift
done
((${#models[@]})) || usage

# adb hands the phone's shell one line, so each word is quoted for it.
on_phone() {
    local word line='' quote="'\\''"
    for word; do line+=" '${word//\'/$quote}'"; done
    adb -s "$serial" shell "$line" </dev/null
}

# Keeps what a command prints as a result of the phone's, unless that is there already.
keep() {
    local result=$results/${serial//[^A-Za-z0-9._-]/_}/$1
    [[ ! -s $result ]] || return 0
    say "$serial: $2"
    mkdir -p "$(dirname "$result")"
    if "${@:3}" >"$result.part"; then
        mv "$result.part" "$result"
    else
        rm "$result.part"
        failures=$((failures + 1))
    fi
}

measure() {
    local model=$1 engine=$2 count=$3 benchmark=$4 length=(--pairs "$pairs")
    [[ $benchmark != sustained ]] || length=(--seconds "$seconds")
    keep "${model%.gguf}.$engine.$count.$benchmark.json" "$benchmark of $model on $engine with $count threads" \
        on_phone env "TMPDIR=$remote/tmp" "$remote/agentlib-bench" "$benchmark" --record --model "$remote/$model" \
        --engine "$engine" --threads "$count" --cool-down "$cool_down" "${length[@]}"
}

check_cycle_model() {
    # The model has no core without dot products.
    [[ $(on_phone cat /proc/cpuinfo) == *asimddp* ]] || return 0
    keep cycles.md "the check of the cycle model" "$root/scripts/bench-arm.sh" check --phone "$serial"
}

measure_phone() {
    local model engine count benchmark program=$program instructions=dotprod
    if [[ -z $program ]]; then
        [[ $(on_phone cat /proc/cpuinfo) != *i8mm* ]] || instructions=i8mm
        program=$("$root/scripts/build-arm64.sh" "$instructions") || return
    fi
    [[ ,$benchmarks, != *,cycles,* ]] || check_cycle_model
    # A run that was cut off leaves its caches behind.
    on_phone rm -rf "$remote/tmp" && on_phone mkdir -p "$remote/tmp" || return
    adb -s "$serial" push --sync "$program" "$remote/agentlib-bench" >&2 && on_phone chmod +x "$remote/agentlib-bench" || return
    for model in "${models[@]}"; do
        adb -s "$serial" push --sync "$model" "$remote/${model##*/}" >&2 || return
        for engine in ${engines//,/ }; do
            for count in ${threads//,/ }; do
                for benchmark in ${benchmarks//,/ }; do
                    [[ $benchmark == cycles ]] || measure "${model##*/}" "$engine" "$count" "$benchmark"
                done
            done
        done
    done
}

for model in "${models[@]}"; do
    [[ -f $model ]] || fail "$model is not a file"
done
twins=$(printf '%s\n' "${models[@]##*/}" | sort | uniq -d)
[[ -z $twins ]] || fail "two models are named $twins, and results go by name; rename one"
has adb || install_package adb android-tools android-tools android-platform-tools
serials=$(adb devices | tr -d '\r' | awk '$2 == "device" { print $1 }')
[[ -n $serials ]] || fail "no phone is attached; turn on USB debugging, and accept this computer on the phone"
for serial in $serials; do
    measure_phone || failures=$((failures + 1))
done
if [[ -n ${AGENTLIB_BENCH:-} ]]; then
    {
        [[ $benchmarks == cycles ]] || "$AGENTLIB_BENCH" report "$results" --chart "$results/chart.svg"
        find "$results" -name cycles.md -exec printf '\n%s\n\n' {} \; -exec cat {} \;
    } | tee "$results/report.md"
fi
((failures == 0)) || fail "$failures runs failed; run this again to retry only those"
