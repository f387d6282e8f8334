#!/bin/bash
# One task of a job array trains one run of a sweep.
#
# A task gets two cores, 4 GB and two hours, and uses one thread for each core. Options before the
# script change that, as in `sbatch --mem=16G --partition=preemptible`. Options after the file go to
# `sweep`. Set `LANGOAL` to the program's path if it is not on the `PATH`. The script gives a run 110
# s to save after a signal, unless `LANGOAL_GRACE` is set.
#
# - pre-emption, where the cluster's `PreemptMode` is `REQUEUE`: the run saves, Slurm requeues the
#   task, and it resumes
# - two minutes before the time limit: the run saves, the script requeues the task, and it resumes.
#   Give a limit well over three minutes
# - `scancel`: the run saves and stays stopped; submit the array again to resume
# - a kill with no warning, or a save that outlasts Slurm's `KillWait`: the next start resumes from
#   the last checkpoint
#
# Each task reads the file when it starts. While tasks are queued, leave its grid as it is, or the
# indices move.
#
#   sbatch --array=0-$(($(langoal sweep FILE --count) - 1)) scripts/sweep.sbatch FILE [SWEEP OPTIONS]
#
# Options given to sbatch win over those below. LANGOAL names the program if it is not on the PATH.
#
#SBATCH --job-name=langoal
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=02:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -u

index=${SLURM_ARRAY_TASK_ID:?submit this script with sbatch --array}
file=${1:?give the sweep file after the script}
shift

# A large model needs more than the program's four seconds to finish its update and save.
export LANGOAL_GRACE=${LANGOAL_GRACE:-110}

# Slurm sends SIGUSR1 shortly before the time limit, and SIGTERM on pre-emption and scancel.
out_of_time=false
trap 'out_of_time=true; kill -TERM "$!" 2>/dev/null' USR1
trap 'kill -TERM "$!" 2>/dev/null' TERM

"${LANGOAL:-langoal}" sweep "$file" --index "$index" --set "threads=${SLURM_CPUS_PER_TASK:-1}" "$@" &

# A signal cuts a wait short, and Slurm would kill the run in the middle of its save if this script left then.
while kill -0 "$!" 2>/dev/null; do
    wait "$!"
done
wait "$!"
status=$?

# Slurm requeues a pre-empted job itself, but not one that runs out of time.
if $out_of_time && ((status != 0)); then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$index"
fi
exit "$status"
