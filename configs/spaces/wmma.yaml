# The matrix instructions of gfx11.
# Each MatrixInstruction has the instruction, its blocks along m, a wave's tiles, and the waves.
- types: [HHS, BBS]
  common: {KernelLanguage: Assembly, EdgeType: ShiftPtr, ScheduleIterAlg: 3, GlobalReadVectorWidth: 4, WavefrontSize: 32, StoreVectorWidth: 1}
  forks:
    MatrixInstruction:
      - [16, 16, 16, 1, 1, 1, 1, 2, 2]
      - [16, 16, 16, 1, 1, 1, 1, 4, 1]
      - [16, 16, 16, 1, 1, 1, 1, 1, 4]
      - [16, 16, 16, 1, 1, 2, 1, 4, 1]
      - [16, 16, 16, 1, 1, 1, 2, 1, 4]
      - [16, 16, 16, 1, 1, 2, 2, 2, 2]
      - [16, 16, 16, 1, 1, 4, 2, 2, 2]
    DepthU: [32, 64]
    GlobalSplitU: [1]
