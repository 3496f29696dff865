backend: tensile
summary: AMD Instinct MI350X and MI355X, through Tensile
stages: [provision, collect, efficiency, merge, massage, build, create, verify]
policy: faster
schedule: gfx950
architecture: gfx950
aliases: [MI350]
products: {MI350X: 256, MI355X: 256}
spaces: [cdna1, cdna2, gcn, source]
prefers_hipblaslt: true
