import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from lobule.cases.store.locks import held, is_held


def test_a_lock_is_seen_from_its_own_process_and_leaves_no_file(tmp_path):
    lock = tmp_path / "a.lock"
    holding = held(lock)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(holding.__enter__).result()
    assert is_held(lock) and is_held(lock)
    holding.__exit__(None, None, None)
    assert not is_held(lock) and not list(tmp_path.iterdir())


def test_a_lock_dies_with_its_process(tmp_path):
    lock = tmp_path / "a.lock"
    code = (
        "import pathlib, sys\nfrom lobule.cases.store.locks import held\n"
        "with held(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, lock], **pipes) as holder:
        holder.stdout.readline()
        assert is_held(lock)
        holder.kill()
    assert lock.exists() and not is_held(lock)
