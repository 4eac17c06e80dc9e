"""The HTTP service and its page."""

from elman.errors import require_extra

require_extra("serve", "fastapi", "uvicorn")

from elman.service.app import create_app  # noqa: E402
from elman.service.server import serve  # noqa: E402

__all__ = ["create_app", "serve"]
