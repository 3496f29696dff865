backend: tensile
summary: AMD Radeon 880M and 890M, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: gfx1150
other_schedules: [strixpoint] # its name in later versions of Tensile
architecture: gfx1150
aliases: [strixpoint]
products: {880M: 12, 890M: 16}
spaces: [wmma, rdna, source]
