# The matrix instructions of gfx908. Later Instinct GPUs have them too, except those for bf16.
# Each MatrixInstruction has the instruction, its blocks along m, a wave's tiles, and the waves.
- types: [SSS]
  common: {KernelLanguage: Assembly, EdgeType: ShiftPtr, ScheduleIterAlg: 3, GlobalReadVectorWidth: 2}
  forks:
    MatrixInstruction:
      - [32, 32, 2, 1, 1, 1, 1, 2, 2]
      - [32, 32, 2, 1, 1, 2, 1, 2, 2]
      - [32, 32, 2, 1, 1, 1, 2, 2, 2]
      - [32, 32, 2, 1, 1, 2, 2, 2, 2]
      - [16, 16, 4, 1, 1, 1, 1, 2, 2]
      - [16, 16, 4, 1, 1, 1, 1, 4, 1]
      - [16, 16, 4, 1, 1, 1, 1, 1, 4]
      - [16, 16, 4, 1, 1, 2, 1, 4, 1]
      - [16, 16, 4, 1, 1, 1, 2, 1, 4]
    DepthU: [16, 32]
    GlobalSplitU: [1, 4]
- types: [HHS]
  common: &narrow {KernelLanguage: Assembly, EdgeType: ShiftPtr, ScheduleIterAlg: 3, GlobalReadVectorWidth: 4}
  forks: &forks
    MatrixInstruction:
      - [32, 32, 8, 1, 1, 1, 1, 2, 2]
      - [32, 32, 8, 1, 1, 2, 1, 2, 2]
      - [32, 32, 8, 1, 1, 1, 2, 2, 2]
      - [32, 32, 8, 1, 1, 2, 2, 2, 2]
      - [16, 16, 16, 1, 1, 1, 1, 2, 2]
      - [16, 16, 16, 1, 1, 1, 1, 4, 1]
      - [16, 16, 16, 1, 1, 1, 1, 1, 4]
      - [16, 16, 16, 1, 1, 2, 1, 4, 1]
      - [16, 16, 16, 1, 1, 1, 2, 1, 4]
    DepthU: [32, 64]
    GlobalSplitU: [1, 4]
- types: [HSS]
  common: *narrow
  forks: {<<: *forks, GlobalSplitU: [1]}
