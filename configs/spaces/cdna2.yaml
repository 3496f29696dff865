# The matrix instructions that came with gfx90a.
# Each MatrixInstruction has the instruction, its blocks along m, a wave's tiles, and the waves.
- types: [DDD]
  common: {KernelLanguage: Assembly, EdgeType: ShiftPtr, ScheduleIterAlg: 3, GlobalReadVectorWidth: 1, StoreVectorWidth: 1}
  forks:
    MatrixInstruction:
      - [16, 16, 4, 1, 1, 1, 1, 2, 2]
      - [16, 16, 4, 1, 1, 1, 1, 4, 1]
      - [16, 16, 4, 1, 1, 1, 1, 1, 4]
      - [16, 16, 4, 1, 1, 2, 1, 4, 1]
      - [16, 16, 4, 1, 1, 1, 2, 1, 4]
      - [16, 16, 4, 1, 1, 2, 2, 2, 2]
      - [16, 16, 4, 1, 1, 4, 2, 2, 2]
    DepthU: [16]
    GlobalSplitU: [1]
- types: [BBS]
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
- types: [BSS]
  common: *narrow
  forks: {<<: *forks, GlobalSplitU: [1]}
