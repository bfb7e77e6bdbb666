"""Reports as text, and slides for a specimen."""

import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from lobule.slides.phantom import write_phantom
from tests.slide_kit import scene, stroma, write_svs


def needed(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def pdf_text(content, *options):
    needed(shutil.which("pdftotext"), "pdftotext (poppler-utils)")
    command = ["pdftotext", *options, "-", "-"]
    return subprocess.run(command, input=content, capture_output=True).stdout.decode()


def html_lines(content):
    text = re.sub("<[^>]*>", "\n", content.decode().partition("<main>")[2])
    return [line.strip() for line in html.unescape(text).splitlines() if line.strip()]


def immunostain(path, share):
    """A drawn slide with a few hundred tumour nuclei, of which this share is brown."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_phantom(path, 2000, 1500, brown_share=share)


def section(path, has_mass=True):
    """A slide at 8 µm per pixel whose content follows from its name, as no two may be alike."""
    rgb = scene() if has_mass else stroma(500, 400)
    name = np.frombuffer(path.name.encode(), np.uint8)
    rgb[0, : len(name), 0] = 230 + name % 20
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_svs(path, [rgb], 8)
