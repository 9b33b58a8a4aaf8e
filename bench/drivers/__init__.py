"""One way to open a sandbox and run code in it, for each kind of contender."""

from ..contenders import Contender
from ..settings import Settings
from .base import Driver


def load(contender: Contender, settings: Settings) -> Driver:
    """Import the one driver whose package this environment has."""
    if contender.driver == "session":
        from .session import SessionDriver

        return SessionDriver(contender, settings)
    if contender.driver == "sandlock":
        from .sandlock import SandlockDriver

        return SandlockDriver(contender, settings)
    from .host import HostDriver

    return HostDriver(contender, settings)
