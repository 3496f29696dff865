# Written by hostfit. While this digest fits, it may be written again: 312627f04b47
format: 1
dialect: gflags
env_prefix: GLOG_
flags:
  loud:
    type: bool
    default: false
    help: Say more.
    env: GLOG_loud
    other_env:
    - GOOGLE_LOUD
    env_syntax: glog
    defined_in: f.cc:1
