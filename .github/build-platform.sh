#!/bin/sh
# build-platform.sh NAME: builds and tests this machine's addon, C library and command, and leaves them in dist/.
set -eu
name=$1
prefix="$PWD/target/runcore-$name"
# With CI set, a test fails if its tool is missing. No release machine has them all.
unset CI

npm ci --ignore-scripts
npm test

make -C ffi install PREFIX="$prefix"
cmake -S tests/c -B target/cmake -DCMAKE_PREFIX_PATH="$prefix"
cmake --build target/cmake --config Release
# Windows finds the DLL on the PATH.
PATH="$prefix/bin:$PATH" ctest --test-dir target/cmake --build-config Release --output-on-failure

mkdir dist
cp node/runcore.*.node "dist/runcore.$name.node"
tar -czf "dist/runcore-$name.tar.gz" -C target "runcore-$name"
