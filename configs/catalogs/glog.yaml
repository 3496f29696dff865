format: 1
dialect: gflags
summary: The logging flags of glog 0.7, which Paddle uses. Each also reads a variable, such as GLOG_v.
env_prefix: GLOG_
flags:
  v:
    type: int32
    default: 0
    env: GLOG_v
    env_syntax: glog
    help: Show `VLOG(n)` messages up to this level.
  vmodule:
    type: string
    env: GLOG_vmodule
    env_syntax: glog
    help: Levels for some source files, such as `executor=3,pass*=2`. They beat `v`.
  minloglevel:
    type: int32
    default: 0
    env: GLOG_minloglevel
    env_syntax: glog
    help: The least severity that is logged. 0 is INFO, 1 WARNING, 2 ERROR and 3 FATAL.
  stderrthreshold:
    type: int32
    default: 2
    env: GLOG_stderrthreshold
    env_syntax: glog
    help: The least severity that also goes to standard error. Before glog 0.7, it has no variable.
  logtostderr:
    type: bool
    default: false
    env: GLOG_logtostderr
    other_env: [GOOGLE_LOGTOSTDERR]
    env_syntax: glog
    help: Write to standard error, and to no file.
  alsologtostderr:
    type: bool
    default: false
    env: GLOG_alsologtostderr
    other_env: [GOOGLE_ALSOLOGTOSTDERR]
    env_syntax: glog
    help: Write to standard error as well as to the files.
  logtostdout:
    type: bool
    default: false
    env: GLOG_logtostdout
    other_env: [GOOGLE_LOGTOSTDOUT]
    env_syntax: glog
    help: Write to standard output, and to no file.
  colorlogtostderr:
    type: bool
    default: false
    env: GLOG_colorlogtostderr
    env_syntax: glog
    help: Use colours on standard error.
  colorlogtostdout:
    type: bool
    default: false
    env: GLOG_colorlogtostdout
    env_syntax: glog
    help: Use colours on standard output.
  log_dir:
    type: string
    env: GLOG_log_dir
    other_env: [GOOGLE_LOG_DIR, TEST_TMPDIR]
    env_syntax: glog
    help: The folder for log files. If empty, a temporary folder.
  log_link:
    type: string
    env: GLOG_log_link
    env_syntax: glog
    help: A second folder for links to the log files.
  logfile_mode:
    type: int32
    default: 436
    env: GLOG_logfile_mode
    env_syntax: glog
    help: The permissions of log files, as a decimal number. 436 is 664 in octal.
  timestamp_in_logfile_name:
    type: bool
    default: true
    env: GLOG_timestamp_in_logfile_name
    other_env: [GOOGLE_TIMESTAMP_IN_LOGFILE_NAME]
    env_syntax: glog
    help: End each log file's name with the time.
  max_log_size:
    type: uint32
    default: 1800
    env: GLOG_max_log_size
    env_syntax: glog
    help: The size in MiB at which a new log file is begun.
  stop_logging_if_full_disk:
    type: bool
    default: false
    env: GLOG_stop_logging_if_full_disk
    env_syntax: glog
    help: Write no more once the disk is full.
  logcleansecs:
    type: int32
    default: 300
    env: GLOG_logcleansecs
    env_syntax: glog
    help: Seconds between searches for old log files to remove.
  logbuflevel:
    type: int32
    default: 0
    env: GLOG_logbuflevel
    env_syntax: glog
    help: The highest severity that waits in a buffer. With -1, none does.
  logbufsecs:
    type: int32
    default: 30
    env: GLOG_logbufsecs
    env_syntax: glog
    help: The most seconds that a message waits in the buffer.
  drop_log_memory:
    type: bool
    default: true
    env: GLOG_drop_log_memory
    env_syntax: glog
    help: On Linux, take written logs out of the page cache.
  log_file_header:
    type: bool
    default: true
    env: GLOG_log_file_header
    env_syntax: glog
    help: Begin each log file with a header.
  log_prefix:
    type: bool
    default: true
    env: GLOG_log_prefix
    env_syntax: glog
    help: Begin each line with the severity, time and place.
  log_year_in_prefix:
    type: bool
    default: true
    env: GLOG_log_year_in_prefix
    env_syntax: glog
    help: Give the year in that beginning.
  log_utc_time:
    type: bool
    default: false
    env: GLOG_log_utc_time
    env_syntax: glog
    help: Give times in UTC.
  log_backtrace_at:
    type: string
    env: GLOG_log_backtrace_at
    env_syntax: glog
    help: A place, as `file:line`, whose messages get a stack trace.
  symbolize_stacktrace:
    type: bool
    default: true
    env: GLOG_symbolize_stacktrace
    env_syntax: glog
    help: Give the names of functions in stack traces.
  alsologtoemail:
    type: string
    env: GLOG_alsologtoemail
    env_syntax: glog
    help: Addresses that also get messages by mail.
  logemaillevel:
    type: int32
    default: 999
    env: GLOG_logemaillevel
    env_syntax: glog
    help: The least severity that is mailed.
  logmailer:
    type: string
    env: GLOG_logmailer
    env_syntax: glog
    help: The program that sends mail.
