#!/usr/bin/env bash
# Runs a prerun sweep as a Slurm job array, and merges its shards once they have all ended:
#
#   examples/sweep/slurm-array.sh 16 out scale gpt3-175b --platform dgx-h100 --gpus 512,4096
#
# The report lands in out/report.txt and the JSON in out/result.json. Submitting it again skips the
# cases that had finished. SBATCH_PARTITION, SBATCH_TIMELIMIT and the like reach sbatch as usual.
set -euo pipefail

if (($# < 3)); then
    echo "Usage: $0 SHARDS FOLDER COMMAND [ARGUMENT...]" >&2
    exit 2
fi
readonly shards=$1 folder=$2 prerun=${PRERUN:-prerun}
shift 2
mkdir -p "$folder"

cat >"$folder/shard.sh" <<'END'
#!/bin/bash
shards=$1 folder=$2 part=$2/part-$SLURM_ARRAY_TASK_ID
shift 2
"$@" --shard "$SLURM_ARRAY_TASK_ID/$shards" --meet "$folder" --resume "$part.journal" >"$part.tmp" &&
    mv "$part.tmp" "$part.json"
END
cat >"$folder/merge.sh" <<'END'
#!/bin/bash
"$2" merge "$1"/part-*.json >"$1/report.txt" && "$2" merge "$1"/part-*.json --json >"$1/result.json"
END

array=$(sbatch --parsable --job-name=prerun --array="0-$((shards - 1))" --output="$folder/%a.log" \
    "$folder/shard.sh" "$shards" "$folder" "$prerun" "$@")
sbatch --job-name=prerun-merge --dependency="afterok:${array%%;*}" --kill-on-invalid-dep=yes \
    --output="$folder/merge.log" "$folder/merge.sh" "$folder" "$prerun"
