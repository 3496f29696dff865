backend: tensile
summary: AMD Radeon 760M and 780M, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: gfx1103
architecture: gfx1103
products: {760M: 8, 780M: 12}
spaces: [wmma, rdna, source]
