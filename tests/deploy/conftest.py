import shutil

import pytest
from loopback import make_certificates
from programs import BUILD, ROOT, output_of
from scratch_root import HERE, INSTALL, Root


@pytest.fixture(scope="session")
def deb():
    (deb,) = BUILD.glob("deb/*.deb")
    return deb


@pytest.fixture(scope="session")
def newer_deb(deb, tmp_path_factory):
    """The package as a later release, whose configuration file has changed."""
    folder = tmp_path_factory.mktemp("newer")
    output_of("dpkg-deb", "--raw-extract", deb, folder / "files")
    output_of("sed", "-i", "/^Version:/s/$/+1/", folder / "files/DEBIAN/control")
    output_of("sed", "-i", "$a# from the newer package", folder / "files/etc/tempod/tempod.toml")
    output_of("dpkg-deb", "-Znone", "--build", folder / "files", folder / "newer.deb")
    return folder / "newer.deb"


@pytest.fixture(scope="session")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roots")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def debian(roots):
    """As little as debian:12-slim has."""
    options = ["--variant=apt", "--dpkgopt=force-unsafe-io", "--skip=cleanup/apt/lists"]
    output_of("mmdebstrap", *options, "bookworm", roots / "debian")
    return Root(roots / "debian")


@pytest.fixture(scope="session")
def node(debian, roots, deb, newer_deb):
    """A system with systemd and the package. Of its users, only alice is in the group tempod."""
    root = debian.copy_to(roots / "node")
    shutil.copy(deb, root / "srv/tempod.deb")
    shutil.copy(newer_deb, root / "srv/newer.deb")
    for script in HERE.glob("*.sh"):
        shutil.copy(script, root / "srv")
    root.run(f"{INSTALL} systemd strace /srv/tempod.deb", online=True)
    root.run("useradd --user-group --groups tempod alice; useradd --user-group bob")
    output_of(
        *("cc", ROOT / "client/examples/engine.c", "-o", root / "usr/local/engine"),
        *("-I", root / "usr/include", "-L", root / "usr/lib", "-ltempod"),
    )
    return root


@pytest.fixture
def fresh_node(node, roots):
    yield node.copy_to(roots / "fresh")
    shutil.rmtree(roots / "fresh")


@pytest.fixture
def busy_node(fresh_node):
    """Its tempod serves TCP and metrics too, as workload.sh needs."""
    make_certificates(fresh_node / "etc/tempod/tls")
    fresh_node.run("chown -R tempod /etc/tempod/tls")
    config = fresh_node / "etc/tempod/tempod.toml"
    tcp = '[tcp]\nlisten = "127.0.0.1:7433"\ntls = "/etc/tempod/tls"\n'
    config.write_text(config.read_text().replace("# metrics", "metrics") + tcp)
    return fresh_node
