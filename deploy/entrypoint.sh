#!/bin/sh
# Prepares a container, then becomes its command.
set -eu

# Started as root, become the owner of ./models: the one user sure to be able to write to that bind
# mount, and who should own what the trainer leaves there.
if [ "$(id -u)" = 0 ] && [ -d models ] && [ "$(stat -c %u models)" != 0 ]; then
  exec setpriv --reuid="$(stat -c %u models)" --regid="$(stat -c %g models)" --clear-groups \
    "$0" "$@"
fi

# One target for every x86-64 CPU with AVX2, so that the loops compiled in the build serve them all.
if [ -z "${NUMBA_CPU_NAME:-}" ] && grep -w avx2 /proc/cpuinfo | grep -w fma | grep -qw bmi2; then
  export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=+avx2
fi

exec "$@"
