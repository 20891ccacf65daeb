"""scikit-learn's metadata routing, for the users who switch it on."""

from numbers import Integral
from typing import Any

from sklearn import get_config
from sklearn.model_selection import GroupKFold
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

FINAL = "final_estimator_"
_SPLITTER = "cv"  # a parameter of the stack, so no member can have this name


def make_router(stack: Any, final_estimator: Any) -> MetadataRouter:
    """Members get `fit`'s metadata, the splitter its groups and the final model `predict`'s."""
    splitter = GroupKFold() if stack.cv is None or isinstance(stack.cv, Integral) else stack.cv
    return (
        MetadataRouter(owner=type(stack).__name__)
        .add(method_mapping=_mapping("fit", "fit"), **dict(stack.estimators))
        .add(method_mapping=_mapping("fit", "split"), **{_SPLITTER: splitter})
        .add(method_mapping=_mapping("predict", "predict"), **{FINAL: final_estimator})
    )


def refuse_unrouted(stack: Any, params: dict[str, Any]) -> None:
    if params and not _is_on():
        raise ValueError(
            f"Passing {sorted(params)} to {type(stack).__name__}.fit is only supported if "
            "enable_metadata_routing=True, which sklearn.set_config sets."
        )


def route_fit(stack: Any, final_estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """The fit parameters of each member and of `FINAL`. Empty if there is nothing to route."""
    given = {name: value for name, value in params.items() if value is not None}
    if not (given and _is_on()):
        return {}
    routes = process_routing(stack, "fit", **given)
    routed = {name: dict(routes[name]["fit"]) for name, _ in stack.estimators}
    for name, member in stack.estimators:
        if "sample_weight" in given and _takes_unrequested_weights(member):
            routed[name]["sample_weight"] = given["sample_weight"]
    # As in scikit-learn, the final model need not ask.
    routed[FINAL] = {
        name: value
        for name, value in given.items()
        if name == "sample_weight" or has_fit_parameter(final_estimator, name)
    }
    return routed


def route_predict(stack: Any, params: dict[str, Any]) -> dict[str, Any]:
    """The parameters for the final model's `predict`."""
    if params and _is_on():
        return dict(process_routing(stack, "predict", **params)[FINAL]["predict"])
    return params


def _takes_unrequested_weights(member: Any) -> bool:
    """Whether it takes weights but, like CatBoost, has no way to request them."""
    return not hasattr(member, "get_metadata_routing") and has_fit_parameter(
        member, "sample_weight"
    )


def _is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _mapping(caller: str, callee: str) -> MethodMapping:
    return MethodMapping().add(caller=caller, callee=callee)
