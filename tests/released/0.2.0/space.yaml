- types: [SSS]    # Tensile's letters for the inputs, the output and the sums
  common: {KernelLanguage: Assembly, EdgeType: ShiftPtr, GlobalReadVectorWidth: 2, DepthU: 16}
  forks:
    WorkGroup: [[16, 16, 1], [16, 8, 1]]
    ThreadTile: [[4, 4], [8, 8]]
