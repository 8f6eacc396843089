# Bash completion for prerun, written by ./dev docs.
# shellcheck shell=bash

_prerun() {
    local current=$2 previous=$3 options='' words=''
    local commands='--help --version run scale compare stress advise plan size replay export collective platform calibrate import ui merge list show'
    local kinds='workloads models platforms devices software'
    case ${COMP_WORDS[1]} in
    run) options='--platform --gpus --set --scenario --calibration --seed --jobs --detail --ignore-memory --timeline --json --html --csv' ;;
    scale) options='--weak --measured --tolerance --kit --replan --quick --fixed-load --load --ttft --itl --platform --gpus --set --scenario --calibration --seed --jobs --detail --ignore-memory --shard --meet --resume --json --html --csv' ;;
    compare) options='--platform --calibration --vary --replan --power --budget --prices --failures --tolerance --network-years --effort --no-band --gpus --set --scenario --seed --jobs --detail --ignore-memory --shard --meet --resume --json --html --csv' ;;
    stress) options='--tolerance --platform --gpus --set --scenario --calibration --seed --jobs --detail --ignore-memory --shard --meet --resume --json --html --csv' ;;
    advise) options='--platform --gpus --set --scenario --calibration --seed --jobs --detail --ignore-memory --json --html --csv' ;;
    plan) options='--top --simulations --effort --ttft --itl --platform --gpus --set --scenario --calibration --seed --jobs --detail --ignore-memory --shard --meet --resume --json --html --csv' ;;
    size) options='--model --tokens --seq-len --global-batch --deadline --inference --input-tokens --output-tokens --concurrency --rate --ttft --itl --gpu-memory --gpus-per-server --tflops --sparse-tflops --host-memory --effort --platform --set --scenario --calibration --seed --jobs --detail --ignore-memory --json --html --csv' ;;
    replay) options='--step --compute-time-factor --cuda-graphs --recorded-batch --platform --gpus --set --scenario --calibration --seed --jobs --detail --ignore-memory --timeline --json --html --csv' ;;
    export) options='--to --out --calibration --scenario --seed --ignore-memory --platform --gpus --set --json --html --csv' ;;
    collective) options='--bytes --algorithm --measured --gpus-per-node --groups --platform --gpus --set --scenario --calibration --seed --jobs --detail --ignore-memory --json --html --csv' ;;
    platform) options='--xml --prices --platform --gpus --set --json --html --csv' ;;
    calibrate) options='--workload --out --gpus --weak --platform --set --scenario --calibration --seed --jobs --detail --ignore-memory --json --html --csv' ;;
    import) options='--set --json --html --csv' ;;
    ui) options='--port --time-limit --json --html --csv' ;;
    merge) options='--jobs --json --html --csv' ;;
    list) options='--json --html --csv' ;;
    show) options='--json --html --csv' ;;
    esac
    if ((COMP_CWORD == 1)); then
        words=$commands
    elif [[ $current == -* ]]; then
        words="$options --help"
    else
        case $previous in
        --platform | platform) words=$(_prerun_presets platforms devices) ;;
        --model) words=$(_prerun_presets models) ;;
        --detail) words=rank ;;
        list) words=$kinds ;;
        show) words=$(_prerun_presets '') ;;
        --workload | run | scale | compare | stress | advise | plan)
            words=$(_prerun_presets workloads)
            ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

_prerun_presets() {
    local kind
    for kind in "$@"; do
        "${COMP_WORDS[0]}" list ${kind:+"$kind"} --json 2>/dev/null
    done | sed -n 's/^ *"name": "\([a-z0-9._-]*\)".*/\1/p'
}

complete -o default -F _prerun prerun
