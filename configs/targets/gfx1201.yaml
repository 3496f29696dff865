backend: tensile
summary: AMD Radeon RX 9070 and 9070 XT, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: gfx1201
architecture: gfx1201
products: {RX 9070: 56, RX 9070 XT: 64, AI PRO R9700: 64}
spaces: [rdna, source]
prefers_hipblaslt: true
