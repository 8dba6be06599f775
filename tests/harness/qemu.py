# SPDX-License-Identifier: LGPL-2.1-or-later
"""A throw-away Debian 12 with its stock kernel and systemd, for what must not touch the host."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from harness.programs import BUILD, PEERS, run

STOCK_KERNEL = "linux-image-amd64"
NEWER_KERNEL = "linux-image-6.12-amd64"

# Those of a small server, then the libraries that perfkeep links: the guest has no network.
PACKAGES = """
    dbus kmod linux-perf procps systemd-sysv tiny-initramfs udev
    libbpf1 libcurl4 libdw1 libelf1 libinih1 libjson-c5 libmicrohttpd12 libpfm4 libprotobuf-c1
    liburing2
""".split()

FILES = {
    "etc/hostname": "guest\n",
    "etc/fstab": """\
/dev/vda / ext4 defaults 0 0
share /share 9p trans=virtio,msize=512000 0 0
build /build 9p trans=virtio,msize=512000,ro,cache=loose 0 0
""",
    "etc/systemd/system/script.service": """\
[Unit]
Requires=multi-user.target
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff

[Service]
WorkingDirectory=/share
ExecStart=bash -c 'bash -eux -o pipefail script >>stdout 2>>stderr; echo $$? >status'
""",
}

# For scripts: the script runs again from its top after the reboot, on the same disk.
PRELUDE = "reboot_now() { systemctl reboot; sleep infinity; }\n"
SETUP_PATIENCE_S = 1800


def make_initrd(root: Path) -> None:
    """The packaged one was made for this host's disks, and cannot load compressed modules."""
    (release,) = os.listdir(root / "lib/modules")
    modules = ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4", "9pnet_virtio", "9p"]
    needed = run("chroot", root, "modprobe", "-S", release, "--show-depends", "-a", *modules)
    for path in set(re.findall(r"/\S+\.xz", needed.stdout)):
        run("unxz", f"{root}{path}")
    run("chroot", root, "depmod", release)
    included = f"--include-modules={','.join(modules)}"
    run("chroot", root, "mktirfs", "-m", "no", "-M", "no", included, "-o", "/initrd", release)


def assemble(root: Path, image: Path) -> None:
    for name, text in FILES.items():
        (root / name).write_text(text)
    make_initrd(root)
    for name in "vmlinuz", "initrd":
        (image / name).write_bytes((root / name).read_bytes())
    run("mke2fs", "-t", "ext4", "-d", root, image / "disk", "8G", timeout=SETUP_PATIENCE_S)


def guest_image(kernel: str) -> Path:
    """The kernel, initrd and disk, built on first use."""
    packages = sorted([kernel, *PACKAGES])
    cached = PEERS / f"guest-{hashlib.sha256(repr((packages, FILES)).encode()).hexdigest()[:12]}"
    if not cached.exists():
        PEERS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=PEERS) as scratch:
            root, image = Path(scratch) / "root", Path(scratch) / "image"
            options = ["--variant=apt", f"--include={','.join(packages)}"]
            run("mmdebstrap", *options, "bookworm", root, timeout=SETUP_PATIENCE_S)
            image.mkdir()
            assemble(root, image)
            image.rename(cached)
    return cached


def run_in_guest(script: str, share: Path, *, cpus: int = 2, kernel: str = STOCK_KERNEL) -> str:
    """
    Boots, runs the bash script as root and returns its output. Any failing command fails it.
    It starts in /share, which is the folder given, and finds the built programs in /build.
    The CPUs are emulated, since nested KVM can hang; PERFKEEP_QEMU_ACCEL=kvm overrides that.
    """
    image = guest_image(kernel)
    (share / "script").write_text(PRELUDE + script)
    for name in "stdout", "stderr", "status":
        (share / name).write_text("")
    command_line = "root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.unit=script.service"
    run(
        "qemu-system-x86_64",
        *("-accel", os.environ.get("PERFKEEP_QEMU_ACCEL", "tcg"), "-cpu", "max"),
        *("-smp", cpus, "-m", "1G", "-nodefaults", "-display", "none"),
        *("-serial", f"file:{share / 'console'}", "-append", command_line),
        *("-kernel", image / "vmlinuz", "-initrd", image / "initrd"),
        *("-drive", f"file={image / 'disk'},format=raw,snapshot=on,if=virtio"),
        *("-virtfs", f"local,path={share},mount_tag=share,security_model=none"),
        *("-virtfs", f"local,path={BUILD},mount_tag=build,security_model=none,readonly=on"),
        timeout=SETUP_PATIENCE_S,
    )
    stdout, stderr, status, console = (
        (share / name).read_text(errors="backslashreplace")
        for name in ("stdout", "stderr", "status", "console")
    )
    assert status == "0\n", f"{stdout[-2000:]}{stderr[-4000:] or console[-4000:]}"
    return stdout
