# Kernels in HIP source. They are slow, but run any size on any GPU.
- types: [SSS, DDD, CCC, ZZZ, HHH, HHS, HSS, BBS, BSS, I8II]
  common: {KernelLanguage: Source, EdgeType: ShiftPtr, VectorWidth: 1, GlobalReadVectorWidth: 1}
  forks:
    WorkGroup: [[16, 16, 1], [8, 8, 1]]
    ThreadTile: [[4, 4], [2, 2]]
    DepthU: [8]
