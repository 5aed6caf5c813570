# FORWARD
# shellcheck shell=bash
source tests/support/library.sh
