backend: tensile
summary: AMD Radeon RX 6400 and 6500 XT, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: navi24
architecture: gfx1034
aliases: [gfx1034]
products: {RX 6400: 12, RX 6500 XT: 16}
spaces: [rdna, source]
