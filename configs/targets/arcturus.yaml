backend: tensile
summary: AMD Instinct MI100, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: arcturus
architecture: gfx908
aliases: [gfx908]
products: {MI100: 120}
spaces: [cdna1, cdna1-bf16, gcn, source]
hardware:
  compute_units: 120
  rates: # operations per clock and compute unit
    - source: https://gpuopen.com/learn/amd-lab-notes/amd-lab-notes-matrix-cores-readme/
      matrix: {S: 256, H: 1024, B: 512, I8: 1024}
      vector: {S: 128, D: 64}
