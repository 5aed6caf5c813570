#!/bin/bash
# A compiler launcher for CMake. The kernels take most of a build, so this copies the native build's objects for the two
# instruction sets that the transcript is least likely to run.
# Usage: borrow_kernels.sh COMPILER ARGUMENT... -o OBJECT -c SOURCE
case " $* " in
*" -DLANES_SCALAR "*) isa=scalar ;;
*" -DLANES_SSE2 "*) isa=sse2 ;;
*) exec "$@" ;;
esac
source=${*: -1} object=${*: -3:1}
source=${source##*/third_party/jostle/}
cp "$JOSTLE_BUILD/obj/${source%.c}.$isa.o" "$object"
