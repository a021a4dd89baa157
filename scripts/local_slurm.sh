#!/usr/bin/env bash
# Start or stop a one-node Slurm on loopback, for the tests. Needs root, and Debian's slurm-wlm and munge.
#
#   export SLURM_CONF=$(scripts/local_slurm.sh start)
#   scripts/local_slurm.sh stop
set -euo pipefail
folder=/var/tmp/grstool-slurm
export SLURM_CONF=$folder/slurm.conf

for name in slurmd slurmctld munged; do
  if pid=$(cat "$folder/$name.pid" 2> /dev/null) && kill "$pid" 2> /dev/null; then
    timeout 10 tail --pid "$pid" --sleep-interval 0.1 -f /dev/null || true # it saves its state as it ends
  fi
done
rm -rf "$folder"
[ "${1:-start}" = start ] || exit 0

mkdir -m 755 "$folder" "$folder/state" "$folder/spool"
(umask 077 && head -c 1024 /dev/urandom > "$folder/munge.key")
munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
  --pid-file "$folder/munged.pid" --log-file "$folder/munged.log" --seed-file "$folder/munge.seed" >&2

cat > "$SLURM_CONF" <<CONF
ClusterName=grstool
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
CONF
slurmctld >&2
slurmd -N localhost >&2
for _ in $(seq 60); do
  [ "$(sinfo -h -p main -o %t 2>/dev/null)" != idle ] || { echo "$SLURM_CONF"; exit 0; }
  sleep 0.5
done
tail "$folder"/*.log >&2
exit 1
