"""The former home of `within_budget`, until the command imports it from `validation`."""

from adastack.validation.fitting.thread_budget import within_budget

__all__ = ["within_budget"]
