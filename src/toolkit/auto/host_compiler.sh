#!/bin/sh
# nvcc-shim: compiles with a GCC that nvcc takes. It links with the system's g++, so that programs get the system's
# libraries, unless that is older and would lack some of the standard library.
fetched="${0%/*}/@ARCH@-conda-linux-gnu-g++"
for word; do
    case $word in
    -c | -E | -S | -M | -MM | --version | -dumpversion | -dumpfullversion)
        exec "$fetched" -idirafter /usr/local/include -idirafter /usr/include/@ARCH@-linux-gnu -idirafter /usr/include "$@"
        ;;
    esac
done
system=$(g++ -dumpversion 2>/dev/null)
own=$("$fetched" -dumpversion)
if [ "${system%%.*}" -ge "${own%%.*}" ] 2>/dev/null; then
    exec g++ "$@"
fi
exec "$fetched" -static-libstdc++ -static-libgcc "$@" -L/usr/local/lib
