"""Runs a two-node Ray cluster on loopback: prints its addresses, obeys `lose` on standard input.

Start it only with `environment`. By default a head node contacts outside addresses.
"""

import os
import pathlib
import socket
import subprocess
import sys


def environment(folder):
    """With a config file in its own home, Ray does not ask cloud metadata services where it is."""
    pathlib.Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    cache = os.environ.get("MRL_CACHE_DIR") or os.path.expanduser("~/.cache/mrl")
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        "RAY_TMPDIR": str(folder),
        "RAY_worker_niceness": "0",  # Or any other work on the machine starves them.
        "HOME": str(folder),
        "MRL_CACHE_DIR": cache,
    }


def main():
    assert os.environ["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1")
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    from ray import cluster_utils

    node = {"num_cpus": 1, "include_dashboard": False, "node_ip_address": "127.0.0.1"}
    node["object_store_memory"] = 100 << 20
    cluster = cluster_utils.Cluster(initialize_head=True, head_node_args=node)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # With an address, the server of Ray Client joins that cluster and starts none of its own.
    flags = f"--address={cluster.address} --host=127.0.0.1 --port={port} --mode=legacy"
    server = subprocess.Popen([sys.executable, "-m", "ray.util.client.server", *flags.split()])
    try:
        second = cluster.add_node(**node)
        print(cluster.address, f"ray://127.0.0.1:{port}", file=replies)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("lost", file=replies)
    finally:
        server.kill()
        cluster.shutdown()


if __name__ == "__main__":
    main()
