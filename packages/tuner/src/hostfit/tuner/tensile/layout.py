"""The folders that the stages fill, in the work folder."""

MEASURED, MADE_UP = "hostfit-search", "hostfit-made-up"  # a search's results, under make/
SURVEY = "library/survey"
CONFIGS = "configs"
EXACT = "library/exact"  # the tuning results as they came
ASM_FULL = "library/asm_full"  # rocBLAS's files for this target, and the fallbacks
ARCHIVE = "library/archive"  # rocBLAS's copies of the files that it massages
EFFICIENCY = "library/efficiency"
MERGE = "library/merge"
MASSAGE = "library/massage"
LIBRARY = "library/tensile_library/library"
BENCH = "library/bench"  # the commands that time the tuned sizes
