backend: tensile
summary: AMD Radeon Pro V520, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: navi12
architecture: gfx1011
aliases: [gfx1011]
products: {PRO V520: 36}
spaces: [rdna, source]
