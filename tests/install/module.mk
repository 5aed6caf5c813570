TEST_PROGRAMS += $(wildcard tests/install/*_test.sh)
