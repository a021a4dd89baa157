#!/usr/bin/env bash
# Score on Slurm as a job array, with a merge that waits for it. Copy this file and suit it to your site.
#
#   slurm_array.sh SHARDS PREFIX SCORE_OPTIONS...
#   slurm_array.sh 50 height --pfile 'ukb/chr{chr}' --weights height.txt.gz
#
# CPUS, MEMORY and TIME size each job; SBATCH_PARTITION and SBATCH_ACCOUNT work as usual.
set -euo pipefail
shards=$1 prefix=$2
shift 2
resources=(--cpus-per-task "${CPUS:-4}" --mem "${MEMORY:-4G}" --time "${TIME:-1:00:00}")

# An earlier run's parts would pass for this one's if every shard failed.
for shard in $(seq "$shards"); do
  [ ! -e "$prefix.$shard.part" ] || { echo "$prefix.$shard.part exists: remove the old parts first." >&2; exit 1; }
done

array=$(sbatch --parsable --job-name grstool --array "1-$shards" --output "$prefix.%a.log" "${resources[@]}" \
  /dev/stdin "$shards" "$prefix" "$@" <<'JOB'
#!/usr/bin/env bash
exec grstool score "${@:3}" --shard "$SLURM_ARRAY_TASK_ID/$1" --out "$2.$SLURM_ARRAY_TASK_ID"
JOB
)

# After any outcome, so that the merge's log names the shards to rerun.
sbatch --job-name grstool-merge --dependency "afterany:${array%%;*}" --output "$prefix.merge.log" "${resources[@]}" \
  /dev/stdin "$shards" "$prefix" <<'JOB'
#!/usr/bin/env bash
parts=()
for shard in $(seq "$1"); do parts+=("$2.$shard.part"); done
exec grstool merge "${parts[@]}" --out "$2"
JOB
