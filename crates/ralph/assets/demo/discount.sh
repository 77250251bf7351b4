# shellcheck shell=sh

discount() {
    echo $((($1 * (100 - $2) + 50) / 100))
}
