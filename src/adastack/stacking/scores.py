"""The former home of `correlate`, until the plots import it from `validation`."""

from adastack.validation.correlation import correlate

__all__ = ["correlate"]
