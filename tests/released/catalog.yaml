# Written by hostfit. While this digest fits, it may be written again: ca2978d2a391
format: 1
dialect: gflags
flags:
  jobs:
    type: int32
    default: 4
    help: "How many caf\xE9"
    defined_in: f.cc:1
  mode:
    type: string
    default: a
    help: Which
    needs: A
    defined_in: f.cc:3
