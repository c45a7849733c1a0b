#!/usr/bin/env bash
# Stands in for a program whose script has overwritten the variable that leads to our hooks.
program=${0##*/}
if [ "$program" = node ]; then
    export NODE_OPTIONS="$NODE_OPTIONS --require \"$SWARM_HOOKS/vitest_flags.cjs\""
else
    export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$SWARM_HOOKS"
fi
real=$(PATH=${PATH//"$SWARM_HOOKS/bin:"/} command -v "$program")
if [ -z "$real" ]; then
    echo "$program: command not found" >&2
    exit 127
fi
exec "$real" "$@"
