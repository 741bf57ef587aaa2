# Runs in the virtual machine, once systemd has booted it.
set -eux
show() { systemctl show tempod --value --property "$1"; }
await() { for _ in $(seq 120); do "$@" && return; sleep 0.5; done; return 1; }
logged() { journalctl --quiet --unit tempod "$@"; }
trap 'logged --no-pager' EXIT
config=/etc/tempod/tempod.toml

: It starts at boot, in its sandbox, and serves.
test "$(show StatusText)" = "Listening on /run/tempod/tempod.sock"
first=$(show MainPID)
grep -P '^Seccomp:\t2' "/proc/$first/status"
grep -P '^CapBnd:\t0+$' "/proc/$first/status"
bash /srv/workload.sh

: A good reload applies, and a bad one fails and changes nothing.
sed -i '/^version/a mode = "shadow"' $config
systemctl reload tempod
await logged --grep 'is reloaded'
tempoctl mode --json | grep '"shadow"'
echo 'typo = 1' >>$config
if systemctl reload tempod; then exit 1; fi
sed -i '$d' $config

: Warnings reach the journal as warnings.
if setpriv --reuid bob --regid bob --init-groups tempoctl status; then exit 1; fi
await logged --priority warning --grep 'may not use tempod'
if logged --priority warning --grep 'listens on'; then exit 1; fi

: The watchdog spares a healthy tempod and replaces a stopped one. Choices and the folder outlast it.
sleep 22
test "$(show MainPID)" = "$first"
folder=$(stat -c %i /run/tempod)
kill -STOP "$first"
await logged --grep 'Watchdog timeout'
replaced() { test "$(show NRestarts) $(show ActiveState)" = "1 active"; }
await replaced
test "$(stat -c %i /run/tempod)" = "$folder"
grep token-lp /var/lib/tempod/state

: An upgrade and a rollback each restart it.
for package in newer tempod; do
  before=$(show MainPID)
  dpkg --force-confold --install /srv/$package.deb
  test "$(show MainPID)" != "$before"
  tempoctl wait --seconds 0
done

: Removal stops it.
dpkg --purge tempod
test "$(show ActiveState)" = inactive
test ! -e /run/tempod
echo "ALL" "PASSED"
