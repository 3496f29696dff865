# Lets a throwaway configure go on past what is missing, so that one run meets it all. hostfit reads
# what happened from the trace.

function(hostfit_missing)
endfunction()

# A required package that is absent is noted, and then taken as found.
macro(hostfit_find_package method name)
  set(_hostfit_words ${ARGN})
  list(FIND _hostfit_words REQUIRED _hostfit_at)
  if(_hostfit_at GREATER -1)
    # Components may follow REQUIRED with no keyword of their own.
    list(TRANSFORM _hostfit_words REPLACE "^REQUIRED$" COMPONENTS)
    find_package(${name} ${_hostfit_words} BYPASS_PROVIDER)
    string(TOUPPER "${name}" _hostfit_upper)
    if(NOT ${name}_FOUND AND NOT ${_hostfit_upper}_FOUND)
      hostfit_missing(${name} ${ARGN})
    endif()
    set(${name}_FOUND TRUE)
  endif()
endmacro()
cmake_language(SET_DEPENDENCY_PROVIDER hostfit_find_package SUPPORTED_METHODS FIND_PACKAGE)

# The project's own fatal messages do not end the run. CMake's, such as of a broken compiler, do.
if(NOT HOSTFIT_KEEP_MESSAGE)
  function(message)
    string(FIND "${CMAKE_CURRENT_LIST_FILE}" "${CMAKE_ROOT}/" _hostfit_at)
    if(_hostfit_at EQUAL 0 AND "x${ARGV0}" MATCHES "^x(FATAL|SEND)_ERROR$")
      _message(${ARGV})
    endif()
  endfunction()
endif()

# What stopped an earlier run is passed over in the next.
foreach(_hostfit_command IN LISTS HOSTFIT_UNKNOWN_COMMANDS)
  if(_hostfit_command MATCHES "_add_(module|library|executable)$")
    function(${_hostfit_command} name)
      if(NOT TARGET ${name})
        add_library(${name} STATIC)
      endif()
    endfunction()
  else()
    function(${_hostfit_command})
    endfunction()
  endif()
endforeach()
foreach(_hostfit_target IN LISTS HOSTFIT_ABSENT_TARGETS)
  set(CMAKE_POLICY_DEFAULT_CMP0079 NEW) # any folder may link to it
  add_library(${_hostfit_target} STATIC)
endforeach()
if(HOSTFIT_BROKEN_LANGUAGES)
  macro(enable_language)
    set(_hostfit_words ${ARGN})
    list(REMOVE_ITEM _hostfit_words OPTIONAL ${HOSTFIT_BROKEN_LANGUAGES})
    if(_hostfit_words)
      _enable_language(${_hostfit_words})
    endif()
  endmacro()
endif()
