# Kernels without matrix instructions, for waves of 32.
- types: [SSS]
  common: {KernelLanguage: Assembly, EdgeType: ShiftPtr, VectorWidth: 2, GlobalReadVectorWidth: 2, WavefrontSize: 32}
  forks:
    WorkGroup: [[16, 16, 1], [16, 8, 1], [8, 8, 1]]
    ThreadTile: [[4, 4], [8, 4], [8, 8], [2, 2]]
    DepthU: [16]
    GlobalSplitU: [1, 4]
- types: [DDD, CCC]
  common: {KernelLanguage: Assembly, EdgeType: ShiftPtr, VectorWidth: 1, WavefrontSize: 32}
  forks:
    WorkGroup: [[16, 16, 1], [16, 8, 1], [8, 8, 1]]
    ThreadTile: [[4, 4], [4, 2], [2, 2]]
    DepthU: [8]
- types: [HHH, HHS]
  common:
    KernelLanguage: Assembly
    EdgeType: ShiftPtr
    VectorWidth: 2
    GlobalReadVectorWidth: 2
    AssertFree0ElementMultiple: 2
    AssertSummationElementMultiple: 2
    WavefrontSize: 32
  forks:
    WorkGroup: [[16, 16, 1], [16, 8, 1]]
    ThreadTile: [[4, 4], [8, 4], [8, 8]]
    DepthU: [16]
