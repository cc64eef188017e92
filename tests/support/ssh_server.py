"""A real SSH server on a loopback address, which hands each command's input to a function and runs nothing."""

import io
import socket
import threading
from contextlib import suppress

import paramiko
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def new_key_text():
    return Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()


def key_from(text):
    return paramiko.Ed25519Key(file_obj=io.StringIO(text))


def public(key):
    return f"{key.get_name()} {key.get_base64()}"


class SshServer(paramiko.ServerInterface):
    """`answer(text)` returns a status, an output and errors. `authorized()` returns the keys that may log in."""

    def __init__(self, address, port, answer, authorized):
        self.key = key_from(new_key_text())
        self.logins = 0
        self.is_online = True
        self._answer = answer
        self._authorized = authorized
        self._transports = []
        self._listener = socket.create_server((address, port))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def hang_up(self):
        while self._transports:
            self._transports.pop().close()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.hang_up()

    def get_allowed_auths(self, username):
        return "publickey"

    def check_auth_publickey(self, username, key):
        is_known = username == "drydock" and any(line.startswith(public(key)) for line in self._authorized())
        self.logins += is_known
        return paramiko.AUTH_SUCCESSFUL if is_known else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        threading.Thread(target=self._execute, args=(channel,), daemon=True).start()
        return command == b"sudo -n sh -s"

    def _accept(self):
        with suppress(OSError):
            while True:
                wire, _ = self._listener.accept()
                if not self.is_online:
                    wire.close()
                    continue
                wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transport = paramiko.Transport(wire)
                transport.add_server_key(self.key)
                transport.start_server(threading.Event(), self)
                self._transports.append(transport)

    def _execute(self, channel):
        with channel, suppress(OSError, EOFError):
            status, output, errors = self._answer(channel.makefile("rb").read().decode())
            channel.sendall(output.encode())
            channel.sendall_stderr(errors.encode())
            channel.send_exit_status(status)
