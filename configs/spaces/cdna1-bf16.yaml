# gfx908's matrix instructions for bf16.
# Each MatrixInstruction has the instruction, its blocks along m, a wave's tiles, and the waves.
- types: [BBS]
  common: &narrow {KernelLanguage: Assembly, EdgeType: ShiftPtr, ScheduleIterAlg: 3, GlobalReadVectorWidth: 4}
  forks: &forks
    MatrixInstruction:
      - [32, 32, 4, 1, 1, 1, 1, 2, 2]
      - [32, 32, 4, 1, 1, 2, 1, 2, 2]
      - [32, 32, 4, 1, 1, 1, 2, 2, 2]
      - [32, 32, 4, 1, 1, 2, 2, 2, 2]
      - [16, 16, 8, 1, 1, 1, 1, 2, 2]
      - [16, 16, 8, 1, 1, 1, 1, 4, 1]
      - [16, 16, 8, 1, 1, 1, 1, 1, 4]
      - [16, 16, 8, 1, 1, 2, 1, 4, 1]
      - [16, 16, 8, 1, 1, 1, 2, 1, 4]
    DepthU: [32, 64]
    GlobalSplitU: [1, 4]
- types: [BSS]
  common: *narrow
  forks: {<<: *forks, GlobalSplitU: [1]}
