#!/bin/sh
# Puts conda-forge's MongoDB server in .tools/ for the store's tests, unless there is one already.
# Without one, those tests are skipped; where CI=true that is a failure.
set -u
prefix="$(cd "$(dirname "$0")/.." && pwd)/.tools/mongodb"

works() { "$1" --version >/dev/null 2>&1; }
if works "$prefix/bin/mongod" || works mongod; then exit 0; fi

reason="none of micromamba, mamba and conda is installed"
for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null || continue
    echo "Installing MongoDB from conda-forge in $prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge mongodb && works "$prefix/bin/mongod" && exit 0
    reason="$installer could not install one that runs here"
done

echo "There is no mongod, as $reason." >&2
[ "${CI:-}" = true ] && exit 1
echo "The tests of the MongoDB store will be skipped." >&2
