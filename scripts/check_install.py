"""Installs Lobule as a stranger would, and runs every command with the network off.

It installs from a built wheel and from a git URL, each into a clean environment outside the
checkout. Both are made from the last commit, and neither may take over 1.05 GB.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = (sys.executable, "-m", "uv", "--quiet")
# A network namespace of its own has loopback and nothing else.
OFFLINE = ("unshare", "--map-root-user", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh")
MOST_MB = 1050
SLIDE = "lobule-demo/synthetic-phantom.svs"
WRITE_TABLE = """
import polars, sklearn.datasets
d = sklearn.datasets.load_breast_cancer()
table = polars.DataFrame(d.data, schema=d.feature_names.tolist())
table.with_columns(diagnosis=d.target_names[d.target]).write_csv("wdbc.csv")
"""
WRITE_PATCHES = f"""
import pathlib, lobule
from PIL import Image
with lobule.open_slide("{SLIDE}") as slide:
    for i in range(12):
        path = pathlib.Path(f"patches/p{{i % 3}}/{{i % 2}}/{{i}}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(slide.read((3000 + 800 * i, 5000, 800, 800), (50, 50)).rgb).save(path)
"""


def lobule(words: str, code: int = 0, says: str = "") -> str:
    done = subprocess.run(["lobule", *shlex.split(words)], capture_output=True, text=True)
    if done.returncode != code or says not in done.stdout + done.stderr:
        sys.exit(f"lobule {words} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def use_every_command() -> None:
    lobule("doctor", says="ONNX Runtime")
    lobule("demo", says="report.pdf")
    for program in (WRITE_TABLE, WRITE_PATCHES):
        subprocess.run([sys.executable, "-c", program], check=True)
    lobule(f"inspect {SLIDE}")
    lobule(f"map {SLIDE} patches/p0/0 --out maps", code=1, says="--mpp")
    lobule(f"cells {SLIDE} --within tumour --out cells", says="nuclei")
    lobule(f"ihc {SLIDE} --marker ki67 --out ihc", says="not an immunostain")
    lobule("evaluate patches --out scores", says="AUC")
    lobule("learn patches --out learned --mpp 8", says="Saved learned")
    lobule("train patches --out model", code=2, says="'train' extra")
    lobule(f"tiles {SLIDE} --model owner/name --out tiles", code=2, says="'encoders' extra")
    lobule("classify wdbc.csv --out calls.xlsx")
    lobule("fit wdbc.csv --method apc --out apc.json")
    lobule("evaluate wdbc.csv --method apc --repeats 1 --out evaluation.html", says="AUC")
    lobule("cluster wdbc.csv --method interval --out clusters.csv")
    lobule("reproduce forest --repeats 2", says="published")
    lobule("calculate stage --size-mm 24 --nodes 1 --m M0", says="IIB")
    case = lobule("case add --name Example --age 50")
    lobule(f"case attach {case} {SLIDE}")
    lobule(f"case assess {case}")
    lobule(f"report {case} --format fhir")
    lobule("case export --out cases.zip")
    lobule(f"case delete {case} --yes")
    lobule("case import cases.zip")
    lobule("case list", says=case)
    if sys.platform == "linux":
        lobule("desktop", code=2)  # there is no display
    serve = ["lobule", "serve", "--port", "0", "--no-browser"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(w for line in server.stdout for w in line.split() if "token=" in w)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            if b"Lobule" not in direct.open(address, timeout=60).read():
                sys.exit("lobule serve did not give its page")
        finally:
            server.terminate()


def check(source: str, folder: Path) -> None:
    environment = folder / "environment"
    subprocess.run([*UV, "venv", "--python", sys.executable, environment], check=True)
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([*UV, "pip", "install", "--python", programs / "python", source], check=True)
    megabytes = sum(f.lstat().st_size for f in environment.rglob("*") if f.is_file()) / 1e6
    if megabytes > MOST_MB:
        sys.exit(f"{folder.name}: {megabytes:.0f} MB installed, and the limit is {MOST_MB:,} MB")
    settings = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "LOBULE_STORE": str(folder / "cases.db"),
        "DISPLAY": "",
    }
    offline = OFFLINE
    if not shutil.which("unshare") or subprocess.run([*OFFLINE, "true"]).returncode:
        if os.environ.get("CI") == "true":
            sys.exit("The network cannot be switched off: that needs unshare and ip.")
        print("The network cannot be switched off on this machine, and stays on.")
        offline = ()
    command = [*offline, programs / "python", __file__, "--inside"]
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True)
    print(f"{folder.name}: {megabytes:.0f} MB installed; every command works")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.run(["git", "clone", "--quiet", ROOT, scratch / "copy"], check=True)
        subprocess.run([*UV, "build", "--wheel", "-o", scratch, scratch / "copy"], check=True)
        check(str(next(scratch.glob("*.whl"))), scratch / "wheel")
        check(f"git+{ROOT.as_uri()}", scratch / "git")


if __name__ == "__main__":
    use_every_command() if sys.argv[1:] else main()
