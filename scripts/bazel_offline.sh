#!/usr/bin/env bash
# Builds the library and the binaries with Bazel, runs a binary and a test, and downloads nothing.
# On Debian: apt-get install bazel-bootstrap bazel-rules-java bazel-skylib bazel-platforms
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PATH"

# Bazel wants these two repositories even for Python, and Debian packages neither.
stand_ins=$(mktemp -d)
trap 'rm -rf "$stand_ins"' EXIT
mkdir -p "$stand_ins/rules_cc/cc" "$stand_ins/coverage"
touch "$stand_ins"/rules_cc/{WORKSPACE,BUILD,cc/BUILD} "$stand_ins/coverage/WORKSPACE"
for rule in cc_library cc_binary cc_test cc_toolchain cc_toolchain_suite; do
  printf 'def %s(**arguments):\n    native.%s(**arguments)\n\n' "$rule" "$rule"
done > "$stand_ins/rules_cc/cc/defs.bzl"
for group in coverage_report_generator lcov_merger; do
  printf 'filegroup(name = "%s", visibility = ["//visibility:public"])\n' "$group"
done > "$stand_ins/coverage/BUILD"

installed() {
  dirname "$(dpkg --listfiles "$1" | grep -m1 '/WORKSPACE$')"
}
options=(
  --override_repository=rules_java="$(installed bazel-rules-java)"
  --override_repository=bazel_skylib="$(installed bazel-skylib)"
  --override_repository=platforms="$(installed bazel-platforms)"
  --override_repository=rules_cc="$stand_ins/rules_cc"
  --override_repository=remote_coverage_tools="$stand_ins/coverage"
  --symlink_prefix=/
)
bazel --batch build "${options[@]}" //:all
bazel --batch run "${options[@]}" //:run_evaluate -- --env=tictactoe --fighter=negamax
bazel --batch test "${options[@]}" --test_env=PATH --test_output=errors //:all
