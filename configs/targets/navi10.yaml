backend: tensile
summary: AMD Radeon RX 5600 and 5700, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: navi10
architecture: gfx1010
aliases: [gfx1010]
products: {RX 5600 XT: 36, RX 5700: 36, RX 5700 XT: 40}
spaces: [rdna, source]
