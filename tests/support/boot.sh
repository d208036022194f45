#!/bin/bash
# Boot the systemd of a Debian root file system as PID 1, with no network: boot.sh ROOTFS OVERLAY CGROUP...
# Its changes are confined to the OVERLAY directory, its namespaces and the given cgroups.
set -euo pipefail
if [ $$ != 1 ]; then
  for group in "${@:3}"; do echo $$ >"$group/cgroup.procs"; done
  exec unshare --mount --pid --net --uts --ipc --cgroup --kill-child "$0" "$1" "$2"
fi
cd "$2"
mkdir upper work root
mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" root
cd root
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/{null,zero,full,random,urandom,tty} dev/
touch dev/console
mkdir mnt/bundle .old
mount --bind -o ro ../bundle mnt/bundle
pivot_root . .old
umount --lazy /.old
# As after a real boot; credentials reach a unit by mount propagation.
mount --make-rshared /
exec env -i container=test setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio,-syslog /lib/systemd/systemd
