"""A package index for the test web site, with wheels made from what is installed here."""

import io
import zipfile
from importlib.metadata import distribution

# As with the public index, the files are on another host than the pages.
PAGES, FILES = "granted.test", "docs.wild.test"
URL = f"https://{PAGES}/simple"
_PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def _wheel(package):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        for file in package.files:
            if file.parts[0] != ".." and file.suffix != ".pyc":
                wheel.writestr(str(file), file.read_binary())
    return packed.getvalue()


def publish_pytest(web):
    for name in _PYTEST:
        package = distribution(name)
        file = f"{FILES}/{name}-{package.version}-py3-none-any.whl"
        web.pages[f"{PAGES}/simple/{name}/"] = "text/html", f'<a href="https://{file}">wheel</a>'
        web.pages[file] = "application/zip", _wheel(package)
