# FORWARD
# shellcheck shell=bash
source tests/support/test.sh
