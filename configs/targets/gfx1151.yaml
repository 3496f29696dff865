backend: tensile
summary: AMD Radeon 8050S and 8060S, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: gfx1151
other_schedules: [strixhalo] # its name in later versions of Tensile
architecture: gfx1151
aliases: [strixhalo]
products: {8050S: 32, 8060S: 40}
spaces: [wmma, rdna, source]
