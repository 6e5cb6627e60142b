"""Turn a completed run into a plan that runs on new inputs."""

from planroute.plans.reuse.export import plan_from_run

__all__ = ["plan_from_run"]
