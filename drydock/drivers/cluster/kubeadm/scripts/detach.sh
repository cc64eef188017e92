# Starts BODY as the job JOB, unless that has been done, and says how it stands. The job outlives the connection.
umask 077
mkdir -p "$JOBS"
cd "$JOBS"
exec 8>starting
flock 8
if [ ! -e "$JOB/lock" ]; then
    find . -mindepth 1 -maxdepth 1 -type d -mtime +30 -exec rm -rf {} +
    mkdir -p "$JOB"
    printf %s "$BODY" >"$JOB/script"
    (
        cd "$JOB"
        # The job holds this lock for as long as it lives, so one that died with the machine is known for dead.
        exec 9>lock
        flock 9
        setsid sh -c '
            echo $$ >pid
            umask 022
            flock --close ../running sh script >log 2>&1 9>&-
            echo $? >ended
            rm script
            mv ended status
        ' >/dev/null 2>&1 8>&- &
    )
fi
exec 8>&-
if ! flock --wait "$WAIT" "$JOB/lock" true; then
    echo running
elif [ -e "$JOB/status" ]; then
    cat "$JOB/status"
else
    rm -f "$JOB/script"
    echo interrupted
fi
tail -c 60000 "$JOB/log" 2>/dev/null || true
