# Makes a running tempod use each of its transports and files. An engine fails if no table comes.
set -eux
alice="setpriv --reuid alice --regid alice --init-groups"

tempoctl wait
TEMPOD_SOCKET=tcp://127.0.0.1:7433 TEMPOD_TLS=/etc/tempod/tls /usr/local/engine
$alice /usr/local/engine
$alice /usr/local/engine grpc
tempoctl policy token-lp --group c-example
tempoctl status --ranks

exec 3<>/dev/tcp/127.0.0.1/9433
printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3
grep -c '^tempod_' <&3
