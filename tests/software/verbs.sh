# What a job in jobs.txt may call. Bash reads this first.
set -eu -o pipefail

# run COMMAND...: runs the program under test. Only this is put on Croft, and measured.
run() {
  "${LAUNCH[@]}" "$@"
}

# serve COMMAND...: the same in the background, with its output kept out of the job's.
serve() {
  "${LAUNCH[@]}" "$@" >&2 &
  server=$!
}

# await COMMAND...: tries the command until it succeeds, for as long as the server lives.
await() {
  until "$@" &>/dev/null; do
    kill -0 $server
    sleep 0.05
  done
}

listening() {
  : <"/dev/tcp/127.0.0.1/$PORT"
}

# stop [SIGNAL]: ends the server, and prints its status.
stop() {
  local status=0
  kill -"${1:-TERM}" $server
  wait $server || status=$?
  echo "the server ended with status $status"
}

# fetch PATH: asks the server on $PORT, and prints a digest. /a?[1-9] stands for nine requests.
fetch() {
  curl --silent --show-error --fail --compressed "http://127.0.0.1:$PORT$1" | cksum
}

# Goes before a command that refuses to run as root.
UNPRIVILEGED=
[ $EUID != 0 ] || UNPRIVILEGED='setpriv --reuid=nobody --regid=nogroup --clear-groups'
