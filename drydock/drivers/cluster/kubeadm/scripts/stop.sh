# Ends the jobs of the task TASK that are still running.
for job in "$JOBS/$TASK".*; do
    if [ -e "$job/lock" ] && ! flock --nonblock "$job/lock" true; then
        group=$(cat "$job/pid")
        kill -TERM "-$group" || true
        sleep 2
        kill -KILL "-$group" 2>/dev/null || true
        flock --wait 10 "$job/lock" true
    fi
    rm -f "$job/script"
done
