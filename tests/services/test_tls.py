import socket
import ssl
import subprocess
from urllib.request import urlopen

import pytest
from support import program, run, serve_pair

import mimolink
from mimolink.errors import SetupError, UnavailableError


def certify(folder, name, authority=None):
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = [
        program("openssl"),
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]
    command += ["-subj", f"/CN={name}", "-out", cert, "-keyout", key]
    if authority:
        command += [
            "-CA",
            authority[0],
            "-CAkey",
            authority[1],
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ]
    else:
        command += ["-addext", "keyUsage=critical,keyCertSign"]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


@pytest.mark.usefixtures("catalogue")
@pytest.mark.parametrize("mutual", [False, True])
def test_tls_on_every_hop(tmp_path, indoor, mutual):
    authority, stranger = certify(tmp_path, "ca"), certify(tmp_path, "stranger")
    ca, (cert, key) = authority[0], certify(tmp_path, "link", authority)
    flags = [f"--tls-ca={ca}", f"--tls-cert={cert}", f"--tls-key={key}"]
    with serve_pair(*flags, *["--tls-mutual"] * mutual) as (ue, bs):
        trusted = mimolink.Tls(ca, cert, key) if mutual else mimolink.Tls(ca)
        assert mimolink.Link(ue.address, tls=trusted).feedback(indoor[:4]).nmse_db < -25.4
        both = mimolink.Link(f"{ue.address},{bs.address}", tls=trusted)
        assert both.models()
        assert run("mimolink", "health", bs.address, *flags).returncode == 0
        refused = [None, mimolink.Tls(stranger[0], cert, key)]
        refused += [mimolink.Tls(ca), mimolink.Tls(ca, *stranger)] if mutual else []
        for tls in refused:
            with pytest.raises(UnavailableError, match="TLS"):
                mimolink.Link(ue.address, tls=tls).feedback(indoor[:1])

        url, context = (
            f"https://127.0.0.1:{bs.metrics_port}/metrics",
            ssl.create_default_context(cafile=ca),
        )
        if mutual:
            with pytest.raises(OSError):
                urlopen(url, context=context)
            context.load_cert_chain(cert, key)
        with socket.create_connection(("127.0.0.1", bs.metrics_port)):  # and stays silent
            assert b"mimolink_nmse_db" in urlopen(url, context=context, timeout=10).read()
    with pytest.raises(SetupError, match="not of its pair"):
        mimolink.Tls(ca, cert, stranger[1])
