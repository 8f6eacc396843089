"""The Python package, installed as users install it and run outside the checkout."""

import html
import importlib.util
import json
import os
import pathlib
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

SOURCE = pathlib.Path(__file__).resolve().parents[2]
PROGRAM = os.environ["PRERUN"]
JOB = {"platform": "dgx-h100", "gpus": 8}

sys.dont_write_bytecode = True
sys.path.insert(0, str(SOURCE / "packaging/python"))
prerun = importlib.import_module("prerun")


def needs(*modules):
    missing = [name for name in modules if not importlib.util.find_spec(name)]
    return unittest.skipIf(missing and not os.environ.get("PRERUN_PYTHON_REQUIRED"),
                           f"{missing} missing; PRERUN_PYTHON_REQUIRED=1 ./dev test installs them")


def output(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def command_line(line):
    return json.loads(output(PROGRAM, *line.split(), "--json"))


class Package(unittest.TestCase):
    def setUp(self):
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_result_is_that_of_the_command_line(self):
        self.assertEqual(
            prerun.run("llama3-8b", **JOB, set={"workload.parallel.tp": 2}, ignore_memory=True),
            command_line("run llama3-8b --platform dgx-h100 --gpus 8 "
                         "--set workload.parallel.tp=2 --ignore-memory"))
        self.assertEqual(
            prerun.scale("llama3-8b", platform={"base": "dgx-h100", "oversubscription": 2},
                         gpus=range(8, 17, 8), quick=True, weak=False),
            command_line("scale llama3-8b --platform dgx-h100 --gpus 8,16 --quick "
                         "--set platform.oversubscription=2"))

    def test_every_command_but_the_form_is_a_function(self):
        page = (SOURCE / "docs/reference.md").read_text().split("## Commands")[1]
        commands = set(re.findall(r"^### (\w+)", page.split("\n## ")[0], re.M))
        functions = {name.rstrip("_") for name in prerun.__all__ if name.islower()}
        self.assertEqual(functions, commands - {"ui"})

    def test_the_versions_agree(self):
        version = output(PROGRAM, "--version").split()[1]
        self.assertIn(f'version = "{version}"',
                      (SOURCE / "packaging/python/pyproject.toml").read_text())

    def test_dicts_are_named_and_their_paths_start_here(self):
        pathlib.Path("mine.json").write_text('{"base": "dgx-a100"}')
        name = 'a "<b>" cluster'
        result = prerun.compare("llama3-8b", gpus=8, no_band=True, platform=[
            {"base": "mine.json"}, {"base": "mine.json", "hop_delay": 0},
            {"base": "dgx-h100", "name": name}])
        self.assertEqual([case["name"] for case in result["cases"]],
                         ["mine.json", "mine.json 2", name])
        self.assertNotIn("/dev/fd", json.dumps(result) + result.html)
        self.assertNotIn("<b>", result.html)
        self.assertIn(html.escape(result.html), result._repr_html_())
        self.assertEqual(os.listdir(), ["mine.json"])

    def test_each_status_has_its_exception(self):
        with self.assertRaises(prerun.BadInput) as caught:
            prerun.run("llama3-8b", platform={"device": "h100-80gb", "colour": 1}, gpus=8)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.status, error.file, error.key), (2, "platform", "colour"))
        with self.assertRaisesRegex(prerun.BadInput, "--colour"):
            prerun.run("llama3-8b", **JOB, colour=1)
        with self.assertRaisesRegex(prerun.CannotRun, "memory"):
            prerun.run("llama3-8b", platform="rtx-4090", gpus=1)
        self.addCleanup(os.environ.update, PRERUN=PROGRAM)
        os.environ["PRERUN"] = "./absent"
        with self.assertRaisesRegex(prerun.Error, "set PRERUN"):
            prerun.list()

    def test_results_feed_other_commands(self):
        job = prerun.show("qwen3-4b") | {"global_batch": 8}
        slow_s = 1.1 * prerun.run(job, **JOB)["step_time_s"]
        fit = prerun.calibrate({"gpus": 8, "step_time_s": slow_s}, platform="dgx-h100",
                               workload=job)
        self.assertAlmostEqual(
            prerun.run(job, **JOB, calibration=fit["calibration"])["step_time_s"] / slow_s, 1,
            delta=0.02)
        sweep = {"platform": ["dgx-h100", "dgx-a100"], "gpus": 8, "no_band": True}
        with tempfile.TemporaryDirectory() as folder:
            parts = [prerun.compare("qwen3-4b", **sweep, shard=f"{i}/2", meet=folder)
                     for i in (0, 1)]
        self.assertEqual(prerun.merge(*parts), prerun.compare("qwen3-4b", **sweep))

    @needs("pandas")
    def test_frames_go_in_as_runs_and_settings(self):
        pandas = importlib.import_module("pandas")
        runs = pandas.DataFrame({"gpus": [8], "step_time_s": [1.5], "power_w": [float("nan")]})
        row = pandas.Series({"workload.global_batch": 8})
        for given in (runs.set_index("gpus"), runs.to_dict("records")):
            fit = prerun.calibrate(given, platform="dgx-h100", workload="llama3-8b", set=row)
            self.assertEqual([(figure["gpus"], figure["measured"]) for figure in fit["residuals"]],
                             [(8, 1.5)])
        self.assertEqual(
            prerun.run("llama3-8b", **JOB, set=row, calibration=fit),
            prerun.run("llama3-8b", **JOB, set=dict(row), calibration=fit["calibration"]))

    def test_a_dict_is_exported_and_read_back(self):
        job = {"kind": "serving", "model": "qwen3-4b", "requests": {"count": 2}}
        launch = prerun.export(job, **JOB, to="vllm", out="launch")
        self.assertEqual(launch["files"], ["launch/serve.sh"])
        self.assertEqual(prerun.import_(launch["files"][0])["requests"], job["requests"])

    def test_the_export_command_holds_the_dicts(self):
        model = prerun.show("llama3-1b") | {"layers": 2}
        slow = {"base": "dgx-h100", "device": {"base": "h100-80gb", "memory_bandwidth": "1TB/s"}}
        size = prerun.size(model, platform=slow, inference=True, output_tokens=4)
        exported = json.loads(output("bash", "-c", 'prerun() { "$PRERUN" "$@" --json; }; '
                                     + size["export_command"]))
        self.assertAlmostEqual(
            exported["figures"][0]["exported"] / size["techniques"][0]["ttft_s"]["mean"], 1,
            delta=0.01)

    def test_the_manuals_examples_run(self):
        blocks = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.S)
        self.assertTrue(blocks)
        exec("".join(blocks), {})

    @needs("pandas", "matplotlib")
    def test_the_sweep_draws_its_chart(self):
        self.assertIn("240 cases", output(
            sys.executable, "-B", SOURCE / "examples/sweep/fabrics.py",
            env=os.environ | {"PYTHONPATH": sys.path[0], "MPLBACKEND": "agg"}))
        self.assertEqual(pathlib.Path("fabrics.png").read_bytes()[:4], b"\x89PNG")

    @needs("pip", "setuptools", "wheel")
    def test_it_installs_from_a_wheel_and_from_git(self):
        shutil.copytree(SOURCE / "packaging", "clone/packaging")
        for words in ("init", "add .", "-c user.name=test -c user.email= commit -m test"):
            output("git", *words.split(), cwd="clone")
        pip = [sys.executable, "-m", "pip"]
        offline = ["--no-index", "--no-build-isolation", "--no-cache-dir"]
        output(*pip, "wheel", *offline, "clone/packaging/python")
        url = f"git+file://{os.getcwd()}/clone#subdirectory=packaging/python"
        on_path = {"PATH": os.path.dirname(PROGRAM)}
        for number, origin in enumerate([*pathlib.Path().glob("*.whl"), url]):
            output(*pip, "install", *offline, "--target", f"site{number}", origin)
            self.assertTrue(os.path.exists(f"site{number}/prerun/py.typed"))
            self.assertEqual("8\n", output(
                sys.executable, "-c",
                "import prerun; print(prerun.platform('dgx-h100', gpus=8)['gpus'])",
                env=on_path | {"PYTHONPATH": f"site{number}"}))
        self.assertEqual(number, 1)


if __name__ == "__main__":
    unittest.main(verbosity=2, buffer=True)
