import socket

from bot.cli import service


def test_a_port_that_is_taken_is_named_in_one_line(diffjury, monkeypatch):
    monkeypatch.setattr(service, "PORT_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = diffjury("serve", "--port", str(port))
    assert done.exit_code == 2
    assert done.output == f"Error: Port {port} is in use. Stop what is using it, or give another --port.\n"
