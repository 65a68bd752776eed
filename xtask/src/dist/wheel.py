"""Packs the installed tree as a wheel. It holds no Python: pip puts the binary on PATH."""

import base64
import hashlib
import stat
import sys
import zipfile
from pathlib import Path

version, arch, summary, licence = sys.argv[1:5]
tree, made = map(Path, sys.argv[5:])
name = f"stockade-{version}"
info = f"{name}.dist-info"
# A static binary suits either C library.
platforms = [f"manylinux_2_17_{arch}", f"musllinux_1_1_{arch}"]

files = {f"{name}.data/scripts/stockade": (tree / "bin/stockade").read_bytes()}
for path in sorted((tree / "share").rglob("*")):
    if path.is_file():
        files[f"{name}.data/data/{path.relative_to(tree)}"] = path.read_bytes()

documents = tree / "share/doc/stockade"
metadata = (
    f"Metadata-Version: 2.4\nName: stockade\nVersion: {version}\nSummary: {summary}\n"
    f"License-Expression: {licence}\nDescription-Content-Type: text/markdown\n"
)
for path in sorted(documents.glob("LICENSE-*")):
    files[f"{info}/licenses/{path.name}"] = path.read_bytes()
    metadata += f"License-File: {path.name}\n"
files[f"{info}/METADATA"] = f"{metadata}\n".encode() + (documents / "README.md").read_bytes()

tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
wheel = f"Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\n{tags}"
files[f"{info}/WHEEL"] = wheel.encode()

record = ""
for path, data in files.items():
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    record += f"{path},sha256={digest},{len(data)}\n"
files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

with zipfile.ZipFile(made / f"{name}-py3-none-{'.'.join(platforms)}.whl", "w") as archive:
    for path, data in files.items():
        entry = zipfile.ZipInfo(path)
        entry.external_attr = (stat.S_IFREG | (0o755 if "/scripts/" in path else 0o644)) << 16
        archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
