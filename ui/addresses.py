"""Which addresses belong to this computer alone."""

import ipaddress


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def listening() -> list[str]:
    """The addresses on which this process takes connections."""
    import psutil

    sockets = psutil.Process().net_connections("tcp")
    return [socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN]
