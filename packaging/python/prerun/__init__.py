"""prerun's commands as functions. Each runs the program and returns its JSON result.

A keyword is the option of that name, with `_` for `-`. A dict stands in for a file.
The program is $PRERUN if that is set, and otherwise the `prerun` on the PATH.
"""

import os
from collections.abc import Iterable
from typing import Literal

from ._arguments import Input, Measurements, Option, Path
from ._call import BadInput, CannotRun, Error, Result, call

__all__ = [
    "BadInput", "CannotRun", "Error", "Result", "advise", "calibrate", "collective", "compare",
    "export", "import_", "list", "merge", "plan", "platform", "replay", "run", "scale", "show",
    "size", "stress",
]

PresetKind = Literal["models", "devices", "platforms", "workloads", "software"]
ExportFormat = Literal["chakra", "megatron", "torchtitan", "deepspeed", "vllm", "sglang"]


def run(workload: Input, *, platform: Input | None = None, gpus: int | None = None,
        **options: Option) -> Result:
    """One configuration: its time, throughput, memory and energy, and where the time goes."""
    return call("run", [("workload", workload)], platform=platform, gpus=gpus, **options)


def scale(workload: Input, *, platform: Input | None = None,
          gpus: Iterable[int] | int | None = None, **options: Option) -> Result:
    """The efficiency band, the knee, the bottleneck, and the counts worth benchmarking."""
    return call("scale", [("workload", workload)], platform=platform, gpus=gpus, **options)


def compare(workload: Input, *, platform: Input | Iterable[Input] | None = None,
            gpus: Iterable[int] | int | None = None, **options: Option) -> Result:
    """What-ifs side by side. `vary` maps each key to the values to try."""
    return call("compare", [("workload", workload)], platform=platform, gpus=gpus, **options)


def stress(workload: Input, *, platform: Input | None = None, gpus: int | None = None,
           **options: Option) -> Result:
    """What congestion, slow ranks, bad links and failures do to the job."""
    return call("stress", [("workload", workload)], platform=platform, gpus=gpus, **options)


def advise(workload: Input, *, platform: Input | None = None, gpus: int | None = None,
           **options: Option) -> Result:
    """Remedies, each simulated, best first."""
    return call("advise", [("workload", workload)], platform=platform, gpus=gpus, **options)


def plan(workload: Input, *, platform: Input | None = None, gpus: int | None = None,
         **options: Option) -> Result:
    """The fastest layouts that fit."""
    return call("plan", [("workload", workload)], platform=platform, gpus=gpus, **options)


def size(model: Input, *, platform: Input | None = None, **options: Option) -> Result:
    """The servers, memory and time that a model needs."""
    return call("size", [], model=model, platform=platform, **options)


def replay(trace: Path, *, platform: Input | None = None, gpus: int | None = None,
           **options: Option) -> Result:
    """A recorded step, as recorded or on another cluster."""
    return call("replay", [("trace", trace)], platform=platform, gpus=gpus, **options)


def export(workload: Input, *, out: Path, to: ExportFormat = "chakra",
           platform: Input | None = None, gpus: int | None = None, **options: Option) -> Result:
    """Writes to the folder `out` the files that launch the job, or one step as Chakra traces."""
    return call("export", [("workload", workload)], out=out, to=to, platform=platform, gpus=gpus,
                **options)


def collective(op: str, *, platform: Input | None = None, gpus: int | None = None,
               **options: Option) -> Result:
    """One collective, such as "all-reduce", as nccl-tests reports it."""
    return call("collective", [("op", op)], platform=platform, gpus=gpus, **options)


def platform(platform: Input, *, gpus: int | None = None, **options: Option) -> Result:
    """A cluster's racks, switches, cost and power."""
    return call("platform", [("platform", platform)], gpus=gpus, **options)


def calibrate(*measurements: Measurements, platform: Input | None = None,
              out: Path = os.devnull, **options: Option) -> Result:
    """Fits prerun to measurements. Other functions take the result as `calibration`."""
    return call("calibrate", [("measurements", given) for given in measurements],
                platform=platform, out=out, **options)


def import_(file: Input, **options: Option) -> Result:
    """A framework's config or launch script as a workload, with what was ignored."""
    return call("import", [("config", file)], **options)


def merge(*shards: Input, **options: Option) -> Result:
    """The result of a sweep that was run in parts."""
    return call("merge", [("shard", shard) for shard in shards], **options)


def list(kind: PresetKind | None = None) -> Result:
    """The presets that are built in."""
    return call("list", [("kind", kind)] if kind else [])


def show(name: str) -> Result:
    """One preset, to edit and pass on."""
    return call("show", [("name", name)])
