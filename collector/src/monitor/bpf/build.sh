#!/usr/bin/env bash
# Compiles programs.bpf.c into programs.bpf.o, which is committed so that users need no clang.
# With --check, it fails instead if the two differ. The same bytes need the same clang as CI's.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

built=$(mktemp)
trap 'rm -f "$built"' EXIT
clang -target bpfel -O2 -g -fdebug-compilation-dir=. -Wall -Wextra -Werror -c programs.bpf.c -o "$built"
# The loader needs BTF, but no DWARF.
llvm-strip --strip-debug "$built"
if [[ ${1-} != --check ]]; then
    install -m 644 "$built" programs.bpf.o
elif ! cmp -s "$built" programs.bpf.o; then
    echo "programs.bpf.o was not built from programs.bpf.c with this clang. Run $PWD/build.sh." >&2
    exit 1
fi
