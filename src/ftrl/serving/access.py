"""Where the server listens, and who may use it."""

import hmac
import ipaddress
import socket
from dataclasses import dataclass, field
from enum import IntEnum

from ftrl.errors import FtrlError
from ftrl.serving.messages import Refusal

TOKEN_VARIABLE = "FTRL_TOKEN"


class Privilege(IntEnum):
    """What a route lets a client do."""

    PROBE = 0  # see that the server is up
    USE = 1
    CHANGE = 2


@dataclass(frozen=True)
class Access:
    """Routes of the privilege ``guarded`` and above need the bearer token."""

    guarded: Privilege
    token: bytes = field(repr=False)

    @classmethod
    def of(cls, address: str, token: str, learns: bool) -> "Access":
        """Return the rule for an IP address. Refuse to serve if it needs a token and has none."""
        local, token = ipaddress.ip_address(address).is_loopback, token.strip()
        if not token and (learns or not local):
            reason = "--learn changes the model" if local else f"others can reach {address}"
            raise FtrlError(
                f"{reason}, so set {TOKEN_VARIABLE} to a secret. "
                "Clients send it in the header 'Authorization: Bearer SECRET'"
            )
        if not (token.isascii() and token.isprintable()):
            raise FtrlError(f"{TOKEN_VARIABLE} must be printable ASCII, to fit in a header")
        return cls(Privilege.CHANGE if local else Privilege.USE, token.encode())

    def admit(self, authorization: str | None) -> None:
        """Refuse a request unless its Authorization header has the token."""
        scheme, _, given = (authorization or "").partition(" ")
        matches = hmac.compare_digest(given.strip().encode(errors="replace"), self.token)
        if not (self.token and matches and scheme.lower() == "bearer"):
            raise Refusal(
                401,
                f"send the server's {TOKEN_VARIABLE} in the header 'Authorization: Bearer SECRET'",
                [("www-authenticate", "Bearer")],
            )


def address_of(host: str) -> str:
    """Return the IP address that a host's name stands for; IPv4 if it has both kinds."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise FtrlError(f"cannot find the host {host!r}. Give --host an IP address") from None
    return str(min(found, key=lambda each: each[0])[4][0])


def free_port(address: str, port: int) -> int:
    """Return the port, or for 0 any free one. Refuse one that is in use.

    Granian would share it with another server without a word, and each would get some requests.
    """
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        with socket.create_server((address, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise FtrlError(
            f"cannot listen on {address}, port {port}: {reason}. Choose another --port or --host"
        ) from None
