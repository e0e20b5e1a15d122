"""TIMME (Xiao et al., KDD 2020): sides and missing links from every relation at once. Arrays in, arrays out."""

from polilean_cli.errors import PolileanError


def require_torch() -> None:
    """Raise a clear error if PyTorch cannot be imported."""
    try:
        import torch  # noqa: F401
    except ImportError as error:
        if "failed to map segment" in str(error):
            raise MemoryError from error
        raise PolileanError(
            f"TIMME needs PyTorch, which could not be imported ({error}). "
            "Install it in polilean's checkout with: pip install '.[timme]'"
        ) from None
