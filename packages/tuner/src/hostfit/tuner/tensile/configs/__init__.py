"""From the sizes of a workload to the configurations that Tensile tunes."""
