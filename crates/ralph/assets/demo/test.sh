#!/bin/sh
# shellcheck disable=SC1090,SC2317
passed=0 failed=0

expect() {
    wanted=$1
    shift
    got=$("$@")
    if [ "$got" = "$wanted" ]; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "$*: expected $wanted, got $got"
    fi
}

for file in tests/test_*.sh; do
    [ ! -e "$file" ] || . "./$file"
done
echo "$passed passed, $failed failed"
[ "$failed" = 0 ]
