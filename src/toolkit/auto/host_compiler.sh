#!/bin/sh
# nvcc-shim: compiles with a GCC that nvcc takes, and links with the system's, so that programs get the system's libraries.
for word; do
    case $word in
    -c | -E | -S | -M | -MM | --version | -dumpversion | -dumpfullversion)
        exec "${0%/*}/@ARCH@-conda-linux-gnu-g++" -idirafter /usr/local/include \
            -idirafter /usr/include/@ARCH@-linux-gnu -idirafter /usr/include "$@"
        ;;
    esac
done
exec g++ "$@"
