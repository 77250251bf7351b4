# shellcheck shell=sh
# The till. Prices are whole pennies.
