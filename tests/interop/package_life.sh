# shellcheck shell=bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# The package's life in a guest, from installing to purging. test_install.py judges what it leaves.

as_nobody() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }
spin() { install -o nobody -m 0700 call_paths "/tmp/$1"; as_nobody taskset -c "$2" "/tmp/$1" 1; }
await() { for _ in $(seq 600); do "$@" && return; sleep 0.5; done; false; }
revivals() { perfkeep rotate default; perfkeep segments | grep -c 'CPU 1 was off line' || true; }
revived() { (($(revivals) >= $1)); }
main_pid() { systemctl show --value -p MainPID perfkeep; }
online() { echo "$1" >/sys/devices/system/cpu/cpu1/online; }

if [[ -e /root/rebooted ]]; then
	await systemctl is-active perfkeep >/dev/null
	perfkeep status --json >status-after-reboot.json
	perfkeep verify >verify.txt
	dpkg --purge perfkeep
	ls -d /var/lib/perfkeep /etc/perfkeep /usr/sbin/perfkeepd >left-over.txt 2>/dev/null || true
	pgrep -x 'perfkeepd|pk-opener' >>left-over.txt || true
	exit
fi

dpkg --install perfkeep.deb
systemctl is-active perfkeep
systemctl is-active perfkeep-export
sysctl -n kernel.perf_event_paranoid >paranoid.txt
perfkeep doctor --json >doctor.json
ps -L -p "$(main_pid)" -o comm=,nice= >threads.txt
spin first 1
perfkeep start tracepoint -e sched:sched_process_exec -p 1
perfkeep start typed -F 19

online 0
sleep 8
online 1
await revived 1
spin after_absence 1
online 0
online 1
await revived 2
spin after_blink 1

online 0
perfkeep start late -F 49
online 1
await revived 3
sleep 5
spin late_cpu 1
perfkeep stop late

modprobe brd rd_nr=1 rd_size=65536
for _ in $(seq 10); do dd if=/dev/zero of=/dev/ram0 bs=1M count=64 oflag=direct; done
perfkeep rotate default
perfkeep convert --to folded --comm dd >dd.folded
cp -r /var/lib/perfkeep store

kill -STOP "$(main_pid)"
perfkeep doctor >doctor-of-hung.txt || true
kill -CONT "$(main_pid)"

mkdir /etc/systemd/system/perfkeep.service.d
printf '[Service]\nWatchdogSec=8\n' >/etc/systemd/system/perfkeep.service.d/short.conf
dpkg --install perfkeep.deb
perfkeep status --json >status-after-upgrade.json
main_pid >pids.txt
fsfreeze --freeze /
sleep 25
perfkeep status >/dev/null
fsfreeze --unfreeze /
main_pid >>pids.txt
rm -r /etc/systemd/system/perfkeep.service.d

touch /root/rebooted
reboot_now
