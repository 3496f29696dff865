backend: tensile
summary: AMD Radeon 660M and 680M, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: rembrandt
architecture: gfx1035
aliases: [gfx1035]
products: {660M: 6, 680M: 12}
spaces: [rdna, source]
