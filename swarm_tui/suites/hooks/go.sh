#!/usr/bin/env bash
# Stands in for `go`. The events of `go test` go to the report, and their text to the screen.
PATH=${PATH//"$SWARM_HOOKS/bin:"/}
go=${SWARM_GO:-go}
if [ "$1" = -C ]; then
    cd "$2" || exit
    shift 2
fi
if [ "$1" != test ] || ! command -v "$go" > /dev/null; then
    exec "$go" "$@"
fi

# A test that runs `go test` itself gets the real one.
report=$SWARM_REPORT
unset SWARM_REPORT SWARM_GO

# A cached result would hide a flaky test.
count=-count=1
words=()
while [ $# -gt 0 ] && [ "$1" != -args ]; do
    case $1 in
        -count* | --count*) count= && words+=("$1") ;;
        -failfast* | --failfast* | -test.failfast*) ;;
        *) words+=("$1") ;;
    esac
    shift
done

show() {
    grep --line-buffered -F '"Output":"' |
        grep --line-buffered -Ev '"Output":"(=== | *--- PASS|PASS\\n)' |
        while IFS= read -r line; do
            line=${line#*'"Output":"'}
            line=${line%'"}'}
            line=${line%'","OutputType":'*}
            printf %b "${line//'\"'/\"}"
        done
}

echo '{"kind": "start"}' >> "$report"
# Events name packages, and this tells their folders from the workspace.
start=$(printf %s "$SWARM_ROOT" | wc -c)
folder='{"Action": "folder", "Package": "{{.ImportPath}}", "Output": {{printf "%q" $path}}}'
"$go" list -e -f "{{\$path := slice .Dir $start}}$folder" ./... >> "$report" 2> /dev/null
"$go" "${words[@]}" -json -failfast=false $count "$@" |
    tee -a "$report" |
    show
status=${PIPESTATUS[0]}
echo '{"kind": "end"}' >> "$report"
exit "$status"
