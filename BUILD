# Bazel takes Python and its libraries from PATH: run `make setup` and put .venv/bin first there.
# The sibling folders are reached through their links in mrl/, so they keep their import names.

package(default_visibility = ["//visibility:public"])

py_library(
    name = "mrl_library",
    srcs = glob(["mrl/**/*.py"]),
    data = glob([
        "mrl/**/*.css",
        "mrl/**/*.html",
        "mrl/**/*.js",
        "mrl/**/*.xz",
    ]),
    imports = ["."],
)

[
    py_binary(
        name = "run_" + command,
        srcs = ["mrl/experiments/run_%s.py" % command],
        deps = [":mrl_library"],
    )
    for command in [
        "analyse",
        "battle",
        "bsuite",
        "check",
        "compare",
        "describe",
        "evaluate",
        "exploit",
        "export",
        "imitate",
        "play",
        "replay",
        "report",
        "setup",
        "sweep",
        "tournament",
        "train",
        "tune",
    ]
]

py_test(
    name = "test_conformance",
    srcs = ["tests/environments/test_conformance.py"],
    deps = [":mrl_library"],
)
