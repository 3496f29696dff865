"""Turns the options of `tune.library` into a backend's pipeline, with the data they name."""

from typing import Any

from hostfit import hwinfo
from hostfit.tuner import Pipeline, Policy, Target
from hostfit.tuner.engine.options import EngineOptions, EngineTarget

from . import configs, settings
from .options import chosen, options_of
from .tune import ForCuda, ForGpus, ForHost, ForSearch, ForTensile, LibraryOptions
from .words import WrongCall, as_type


def pipeline_for(target: Target, options: LibraryOptions) -> Pipeline:
    values = _values_for(target, options)
    values["policy"] = options.policy and as_type(Policy, options.policy, "--policy")
    machine, work = hwinfo.probe(), options.work or settings.work(target.name)
    span: dict[str, Any] = {"until": options.until, "log_dir": options.log_dir}
    if target.backend == "tensile":
        from hostfit.tuner import tensile

        kinds = {"unit": tensile.Unit, "base_unit": tensile.Unit, "rate": tensile.Rate}
        for name in kinds.keys() & values.keys():
            values[name] = as_type(kinds[name], values[name], f"--{name}")
        assert isinstance(target, tensile.TensileTarget)
        asked, rocm = tensile.TensileOptions(**values), configs.toolkit("rocm")
        return tensile.TensilePipeline(target, machine, work, asked, rocm, **span)
    assert isinstance(target, EngineTarget)
    is_searching = not options.logic and not options.arch
    if options.shapes or is_searching:
        values["shapes"] = configs.data_file("workloads", options.shapes or target.workload)
    if not is_searching and "budget" not in options.given:
        values.pop("budget", None)
    if options.shard and not options.work:  # shards may run at once, on one file system
        part, parts = EngineOptions(shard=options.shard).part
        work = settings.work(f"{target.name}-{part}-of-{parts}")
    if target.backend == "cuda":
        from hostfit.tuner import cuda

        assert isinstance(target, cuda.CudaTarget)
        wanted, spec = cuda.CudaOptions(**values), configs.toolkit("cuda")
        return cuda.CudaPipeline(target, machine, work, wanted, spec, **span)
    from hostfit.tuner import host

    assert isinstance(target, host.HostTarget)
    return host.HostPipeline(target, machine, work, host.HostOptions(**values), **span)


def _values_for(target: Target, options: LibraryOptions) -> dict[str, Any]:
    """Return the options that the target's backend takes. Any other is refused."""
    groups = {
        "host": (ForSearch, ForHost),
        "cuda": (ForSearch, ForCuda, ForGpus),
        "tensile": (ForTensile, ForGpus),
    }
    values = {n: v for g in groups[target.backend] for n, v in chosen(options, g).items()}
    others = {name for each in groups.values() for g in each for name in chosen(options, g)}
    if foreign := (others - values.keys()) & set(options.given):
        flags = [each.flag for each in options_of(LibraryOptions) if each.name in foreign]
        raise WrongCall(f"the target {target.name} does not take {', '.join(flags)}")
    return values
