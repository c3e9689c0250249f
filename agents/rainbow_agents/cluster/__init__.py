"""Spreading work over a Ray cluster. Ray is imported only once a `Cluster` connects."""

from rainbow_agents.cluster.connecting import ClusterError, start_local
from rainbow_agents.cluster.runner import RayRunner
from rainbow_agents.cluster.tasks import Cluster

__all__ = ["Cluster", "ClusterError", "RayRunner", "start_local"]
