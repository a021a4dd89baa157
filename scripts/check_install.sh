#!/usr/bin/env bash
# Install grstool in new environments outside the checkout, and do a user's jobs there.
#
#   scripts/check_install.sh wheel sdist git oldest pandas-plink
#
# oldest runs the tests on the lowest version that pyproject.toml allows of each dependency.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

environment() {
  "${PYTHON:-python3}" -m venv "$folder/$1"
  bin=$folder/$1/bin
  install "${@:2}"
}

install() {
  "$bin/pip" install --quiet --disable-pip-version-check "$@"
}

build() {
  [ -d dist ] || { environment builder build && "$bin/python" -m build --outdir dist "$root" > /dev/null; }
}

users_jobs() {
  "$bin/python" -c "from importlib.util import find_spec as has; assert not has('torch') and not has('dask')"
  "$bin/grstool" simulate --quiet --model t1d67 --people 300 --linked 1 --heritability 0.5 --prevalence 0.3 --out c
  "$bin/grstool" score --quiet --bfile c --model t1d67 --out s
  "$bin/grstool" evaluate --quiet --scores s.scores.tsv --pheno c.pheno.tsv --out e
  grep -q '<svg' e.html
  # The preset is read before torch is looked for.
  { "$bin/grstool" train-masked-mlp --bfile c --model t1d67 --config paper 2>&1 || true; } | grep -q 'train extra'
}

for check in "$@"; do
  case $check in
    wheel) build && environment wheel dist/*.whl ;;
    sdist) build && environment sdist dist/*.tar.gz ;;
    git) environment git "git+file://$root" ;;
    oldest)
      grep -oE '"[a-z0-9-]+>=[0-9.]+' "$root/pyproject.toml" | tr -d '"' | grep -v hatchling | sed 's/>=/==/' > oldest.txt
      environment oldest --constraint oldest.txt "${root}[train,cluster,test]"
      (cd "$root" && "$bin/pytest" -q -n 2 --dist worksteal -p no:cacheprovider)
      ;;
    pandas-plink) # it needs older NumPy and pandas than grstool does
      "$root/.venv/bin/grstool" simulate --quiet --people 203 --variants 300 --missing-rate 0.05 --out b
      "$root/.venv/bin/grstool" score --quiet --bfile b --weights b.weights.tsv --out b
      environment other pandas-plink
      "$bin/python" "$root/scripts/check_pandas_plink.py" b
      ;;
    *) echo "unknown check $check" >&2 && exit 2 ;;
  esac
  case $check in wheel | sdist | git) users_jobs ;; esac
  echo "$check: ok"
done
