backend: tensile
summary: AMD Radeon RX 9060 and 9060 XT, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: gfx1200
architecture: gfx1200
products: {RX 9060: 28, RX 9060 XT: 32}
spaces: [rdna, source]
prefers_hipblaslt: true
