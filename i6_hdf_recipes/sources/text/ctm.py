from ..ctm import CtmSource  # noqa: F401
